//! Traces one wait back to its causes, after Böhme et al. (2010).
//!
//! The two threads are compared since they last met. What the late one spent more in some code is
//! that code's fault. What it spent more in waiting passes on to the causes of those waits, which
//! the sweep has already found.

use rustc_hash::FxHashMap;

use super::history::{Cause, History};
use rankscope_graph::Code;
use rankscope_query::names::{Landmark, Point};

const MOST_CAUSES: usize = 3;
/// Less than this of a wait is noise.
const LEAST_SHARE: f64 = 0.05;

/// Causes with their shares, the largest first. The shares add up to 1.
#[derive(Clone, Copy)]
pub struct Blame {
    parts: [(Cause, f32); MOST_CAUSES],
    count: usize,
}

impl Blame {
    pub fn parts(&self) -> &[(Cause, f32)] {
        &self.parts[..self.count]
    }
}

pub struct Side<'a> {
    pub lane: u32,
    pub history: &'a History,
    /// When it entered the call that waits, or the one that ended the wait.
    pub arrival_ns: i64,
}

/// Keeps its memory between waits.
#[derive(Default)]
pub struct Judge {
    excess: FxHashMap<(bool, Cause), f64>,
    parts: Vec<(Cause, f64)>,
}

impl Judge {
    pub fn blame(&mut self, waiter: &Side, late: &Side, since_ns: i64) -> Blame {
        self.excess.clear();
        // Each has the threads' own code first, and their waits second.
        let (mut totals, mut positive) = ([0.0_f64; 2], [0.0; 2]);
        for (side, sign) in [(late, 1.0), (waiter, -1.0)] {
            for (entry, ns) in side.history.within(since_ns, side.arrival_ns) {
                let lane = if entry.waited { entry.cause.lane } else { late.lane };
                *self.excess.entry((entry.waited, Cause { lane, ..entry.cause })).or_default() +=
                    sign * ns;
                totals[usize::from(entry.waited)] += sign * ns;
            }
        }
        // What the late thread waited for the waiter itself delayed both alike.
        self.parts.clear();
        self.parts.extend(
            self.excess
                .iter()
                .filter(|((waited, cause), _)| *waited && cause.lane == waiter.lane)
                .map(|((_, cause), &ns)| (*cause, ns)),
        );
        for &(cause, waited_ns) in &self.parts {
            let ran_ns =
                self.excess.get(&(false, Cause { lane: late.lane, ..cause })).map_or(0.0, |ns| -ns);
            let shared_ns = waited_ns.min(ran_ns).max(0.0);
            self.excess.insert((true, cause), waited_ns - shared_ns);
            totals = [totals[0] + shared_ns, totals[1] - shared_ns];
        }
        self.excess.retain(|_, ns| *ns > 0.0);
        self.excess.iter().for_each(|(&(waited, _), ns)| positive[usize::from(waited)] += ns);
        let scale =
            |waited: bool| totals[usize::from(waited)].max(0.0) / positive[usize::from(waited)];
        self.parts.clear();
        self.parts
            .extend(self.excess.iter().map(|(&(waited, cause), ns)| (cause, ns * scale(waited))));
        self.parts.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

        let all: f64 = self.parts.iter().map(|part| part.1).sum();
        if all <= 0.0 {
            let last = late.history.within(i64::MIN, late.arrival_ns).next();
            let unknown =
                Cause { lane: late.lane, code: Code::inside(Point(Landmark::Unknown as u32)) };
            return Blame {
                parts: [(last.map_or(unknown, |(entry, _)| entry.cause), 1.0); MOST_CAUSES],
                count: 1,
            };
        }
        let kept =
            self.parts.partition_point(|part| part.1 >= LEAST_SHARE * all).clamp(1, MOST_CAUSES);
        let all: f64 = self.parts[..kept].iter().map(|part| part.1).sum();
        let part = |at: usize| {
            (self.parts[at.min(kept - 1)].0, (self.parts[at.min(kept - 1)].1 / all) as f32)
        };
        Blame { parts: std::array::from_fn(part), count: kept }
    }
}
