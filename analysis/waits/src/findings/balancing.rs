//! What curing an imbalance would gain, if another rank or code then holds up the run.
//!
//! Nothing says in which passes the moved work would land. So two bounds that hold wherever it lands
//! cap the gain: a replay without that work, and each track's spare time less the work that it gets.

use rankscope_graph::tracks::Code;
use rankscope_trace::{CallTree, Name, TraceError};
use rustc_hash::FxHashMap;

use super::finding::{Finding, LEAST_GAIN_S, of_run};
use crate::facts::Facts;
use crate::inside::{MOST_TRACKS, Tally, walk_samples};
use crate::sweep::what_if::{Cuts, gain_ns};

/// A gain that shrinks below this share has met a second bottleneck.
const CAPPED: f64 = 0.75;
/// In standard errors. Chance in the samples must not make one.
const SURE: f64 = 3.0;

/// By track and code.
type Times = FxHashMap<(u32, Code), NewTime>;

struct NewTime {
    ns: f64,
    /// The part that the cure does not touch, as far as is known.
    kept_ns: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Balancing {
    /// The first gains most.
    pub codes: Vec<Code>,
    /// In order.
    pub late: Vec<u32>,
    pub waiters: Vec<u32>,
    /// The gain without a second bottleneck.
    pub most_ns: f64,
}

pub fn advice(facts: &Facts, gain_ns: f64) -> String {
    format!("Balancing that would save about {}.", of_run(facts, gain_ns))
}

fn old_ns(facts: &Facts, &(track, code): &(u32, Code)) -> f64 {
    facts.total(track, code).unwrap_or_default().ns as f64
}

fn cuts(facts: &Facts, times: &Times) -> Cuts {
    let shorter = times.iter().filter(|(key, new)| new.ns < old_ns(facts, key));
    shorter.map(|(key, new)| (*key, 1.0 - new.kept_ns / old_ns(facts, key))).collect()
}

/// The least time that a thread has to spare after the cure.
fn least_room_ns(facts: &Facts, times: &Times) -> f64 {
    let (mut added, mut waited) =
        (FxHashMap::<u32, f64>::default(), FxHashMap::<u32, f64>::default());
    times
        .iter()
        .for_each(|(key, new)| *added.entry(key.0).or_default() += new.ns - old_ns(facts, key));
    facts.wait_times.iter().for_each(|(key, sum)| *waited.entry(key.track).or_default() += sum.ns);
    let workers = facts.traced.iter().filter(|&&track| !facts.is_helper(facts.track(track)));
    let room_ns = |track: &u32| {
        let free_ns = (facts.runtime_ns - facts.useful_ns(facts.track(*track))) as f64;
        // A thread can wait while it computes: between polls, or for its GPU.
        Some(free_ns.max(*waited.get(track).unwrap_or(&0.0)) - added.get(track)?)
    };
    workers.filter_map(room_ns).fold(f64::INFINITY, f64::min)
}

impl Balancing {
    pub fn cap(
        &self,
        facts: &Facts,
        tree: &CallTree,
        finding: &mut Finding,
    ) -> Result<(), TraceError> {
        let mut times = self.even_times(facts);
        if let Some(function) = finding.function {
            self.keep_other_functions(facts, tree, function, &mut times)?;
        }
        let most_ns = self.most_ns;
        let left_ns = gain_ns(facts, &cuts(facts, &times))?.unwrap_or(most_ns);
        let left_ns = left_ns.min(least_room_ns(facts, &times)).clamp(0.0, most_ns);
        let gain = match left_ns / 1e9 {
            ..LEAST_GAIN_S => "nothing".to_owned(),
            _ => format!("about {}", of_run(facts, left_ns)),
        };
        let new = match left_ns < CAPPED * most_ns {
            true => format!(
                "Balancing only that would save {gain}, since other work would then hold up the run. \
                 Evening that out too would save about {}.",
                of_run(facts, most_ns)
            ),
            false => advice(facts, left_ns),
        };
        finding.text.replace_range(finding.advice_start().., &new);
        finding.gain_s = left_ns / 1e9;
        Ok(())
    }

    /// Among how many a code's work is divided. If those that wait do not run it, they take their part for free.
    fn shares(&self, facts: &Facts, code: Code) -> f64 {
        let runs = |&track: &u32| facts.total(track, code).is_some();
        let runners = facts.traced.iter().chain(&facts.streams).filter(|track| runs(track)).count();
        let is_common = self.waiters.iter().all(runs);
        (if is_common { runners } else { facts.traced.len().max(runners) }) as f64
    }

    /// All that run a code get the mean time in it.
    fn even_times(&self, facts: &Facts) -> Times {
        let mut times = Times::default();
        for &code in &self.codes {
            let time = |&track: &u32| Some((track, facts.total(track, code)?.ns as f64));
            let own = Vec::from_iter(facts.traced.iter().chain(&facts.streams).filter_map(time));
            let mean_ns = own.iter().map(|own| own.1).sum::<f64>() / self.shares(facts, code);
            times.extend(
                own.iter()
                    .map(|&(track, _)| ((track, code), NewTime { ns: mean_ns, kept_ns: 0.0 })),
            );
        }
        times
    }

    /// A track that the function does not make late keeps what it does outside it, and gets the mean time in it.
    fn keep_other_functions(
        &self,
        facts: &Facts,
        tree: &CallTree,
        function: Name,
        times: &mut Times,
    ) -> Result<(), TraceError> {
        let main = self.codes[0];
        let mut tracks = facts.traced.clone();
        tracks.retain(|&track| facts.total(track, main).is_some());
        tracks.sort_by_key(|&track| facts.total(track, main).map(|total| -total.ns));
        tracks.truncate(MOST_TRACKS);
        tracks.sort_unstable();
        let mut tallies = FxHashMap::<u32, Tally>::default();
        walk_samples(facts, tree, &tracks, |step| {
            if step.code == main {
                let tally =
                    tallies.entry(step.track).or_insert_with(|| Tally::default().scaled(1.0));
                tally.ns += step.ns() as f64;
                step.computing().for_each(|sample| tally.add(sample));
            }
        })?;
        let inside = |tally: &Tally| {
            let has = |frame| tree.path(frame).any(|frame| frame.function == function);
            tally
                .estimate(tally.frames.iter().filter(|(key, _)| has(key.0)).map(|(_, ns)| ns).sum())
        };
        let mean_ns =
            tallies.values().map(|tally| inside(tally).ns).sum::<f64>() / self.shares(facts, main);
        for (&track, tally) in &tallies {
            let own = inside(tally);
            if self.late.binary_search(&track).is_ok() && own.ns > mean_ns {
                continue;
            }
            let kept_ns = (tally.ns - own.ns - SURE * own.variance.sqrt()).max(0.0);
            times
                .entry((track, main))
                .and_modify(|new| *new = NewTime { ns: new.ns.max(kept_ns + mean_ns), kept_ns });
        }
        Ok(())
    }
}
