//! Converts a recorded moment between a thread's calls to a predicted one.

use rankscope_graph::timed_calls::{CallKind, TimedCall};
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::program::Times;

pub fn ns(seconds: f64) -> i64 {
    (seconds * 1e9).round().min(1e18) as i64
}

/// One thread's moments, each as recorded and as predicted.
#[derive(Default)]
pub struct TimeMap(Vec<(i64, i64)>);

impl TimeMap {
    /// Linear in between, and a plain shift outside.
    pub fn at(&self, old_ns: i64) -> i64 {
        let (before, after) = self.0.split_at(self.0.partition_point(|&(old, _)| old <= old_ns));
        match (before.last(), after.first()) {
            (Some(a), Some(b)) => {
                a.1 + ((old_ns - a.0) as f64 * (b.1 - a.1) as f64 / (b.0 - a.0) as f64) as i64
            }
            (Some(a), None) => a.1.saturating_add(old_ns - a.0),
            (None, Some(b)) => old_ns.min(b.1),
            (None, None) => old_ns,
        }
    }
}

/// Keeps the maps of one rank at a time.
pub struct Clocks<'a> {
    /// By rank, as recorded.
    calls: &'a [Vec<TimedCall>],
    times: &'a Times,
    /// The run begins at the same moment on both clocks.
    begin_ns: i64,
    rank: Option<Rank>,
    /// Of its threads that make calls.
    maps: FxHashMap<u32, TimeMap>,
}

impl<'a> Clocks<'a> {
    pub fn new(calls: &'a [Vec<TimedCall>], times: &'a Times, begin_ns: i64) -> Self {
        Self { calls, times, begin_ns, rank: None, maps: FxHashMap::default() }
    }

    /// A thread without calls follows the rank's first. `None` for a rank that the run lacks.
    pub fn of(&mut self, rank: Rank, thread: u32) -> Option<&TimeMap> {
        let calls = self.calls.get(rank.index())?.iter().zip(self.times.get(rank.index())?);
        if self.rank.replace(rank) != Some(rank) {
            self.maps = FxHashMap::from_iter([(0, TimeMap::default())]);
            for (call, new) in calls.filter(|(call, _)| call.kind != CallKind::Nested) {
                let moments = [(call.start_ns, ns(new[0])), (call.end_ns, ns(new[1]))];
                let TimeMap(own) = self.maps.entry(call.thread).or_default();
                if own.is_empty() && self.begin_ns < call.start_ns {
                    own.push((self.begin_ns, self.begin_ns));
                }
                own.extend(moments);
            }
        }
        self.maps.get(&thread).or(self.maps.get(&0))
    }
}
