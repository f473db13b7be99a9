//! Traces one wait back to its causes, after Böhme et al. (2010).
//!
//! The two tracks are compared since they last met. What the late one spent more in some code is
//! that code's fault. What it spent more in waiting passes on to the causes of those waits, which
//! the sweep has already found.

use rankscope_graph::tracks::Code;
use rankscope_query::names::{Landmark, Point};
use rustc_hash::FxHashMap;

use super::history::History;
use crate::wait_times::Cause;

/// Less than this of a wait is noise.
const LEAST_SHARE: f64 = 0.05;
/// Yet smaller causes are kept until this much is explained: many call paths may share a delay.
const EXPLAINED_SHARE: f64 = 0.9;
const MOST_CAUSES: usize = 48;

/// Causes with their shares, the largest first. The shares add up to 1.
#[derive(Default)]
pub struct Blame(Vec<(Cause, f32)>);

impl Blame {
    pub fn parts(&self) -> &[(Cause, f32)] {
        &self.0
    }
}

pub struct Side<'a> {
    pub track: u32,
    pub history: &'a History,
    /// When it entered the span that waits, or the one that ended the wait.
    pub arrival_ns: i64,
}

/// Keeps its memory between waits.
#[derive(Default)]
pub struct Comparer {
    /// By whether it was waited for, and cause.
    excess: FxHashMap<(bool, Cause), f64>,
    /// Where the late rank ran each kernel. The waiter's own time in it is set against that.
    streams: FxHashMap<Code, u32>,
    parts: Vec<(Cause, f64)>,
}

impl Comparer {
    pub fn blame(&mut self, waiter: &Side, late: &Side, since_ns: i64) -> Blame {
        let Self { excess, streams, parts } = self;
        excess.clear();
        streams.clear();
        // Each has the tracks' own code first, and their waits second.
        let (mut totals, mut positive) = ([0.0_f64; 2], [0.0; 2]);
        for (side, sign) in [(late, 1.0), (waiter, -1.0)] {
            for (entry, ns) in side.history.within(since_ns, side.arrival_ns) {
                let track = match entry.cause {
                    Cause { track, code } if entry.is_own_device => {
                        *streams.entry(code).or_insert(track)
                    }
                    Cause { track, .. } if entry.waited => track,
                    _ => late.track,
                };
                *excess.entry((entry.waited, Cause { track, ..entry.cause })).or_default() +=
                    sign * ns;
                totals[usize::from(entry.waited)] += sign * ns;
            }
        }
        // What the late track waited for the waiter itself delayed both alike.
        let mutual =
            excess.iter().filter(|((waited, cause), _)| *waited && cause.track == waiter.track);
        parts.clear();
        parts.extend(mutual.map(|(&(_, cause), &ns)| (cause, ns)));
        for &(cause, waited_ns) in &*parts {
            let ran = excess.get(&(false, Cause { track: late.track, ..cause }));
            let shared_ns = waited_ns.min(ran.map_or(0.0, |ns| -ns)).max(0.0);
            excess.insert((true, cause), waited_ns - shared_ns);
            totals = [totals[0] + shared_ns, totals[1] - shared_ns];
        }
        excess.retain(|_, ns| *ns > 0.0);
        excess.iter().for_each(|(&(waited, _), ns)| positive[usize::from(waited)] += ns);
        let scale = |waited: usize| totals[waited].max(0.0) / positive[waited];
        parts.clear();
        parts
            .extend(excess.iter().map(|(&(waited, cause), ns)| (cause, ns * scale(waited.into()))));
        parts.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));

        let all: f64 = parts.iter().map(|part| part.1).sum();
        if all <= 0.0 {
            let last = late.history.within(i64::MIN, late.arrival_ns).next();
            let code = Code::inside(Point(Landmark::Unknown as u32));
            let cause = last.map_or(Cause { track: late.track, code }, |last| last.0.cause);
            return Blame(vec![(cause, 1.0)]);
        }
        let (mut count, mut kept) = (0, 0.0);
        for &(_, ns) in parts.iter().take(MOST_CAUSES) {
            if kept >= EXPLAINED_SHARE * all && ns < LEAST_SHARE * all {
                break;
            }
            (count, kept) = (count + 1, kept + ns);
        }
        Blame(parts[..count].iter().map(|&(cause, ns)| (cause, (ns / kept) as f32)).collect())
    }
}
