//! What a task has of its step: a part of the meter, and the cores that other tasks leave idle.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::Meter;
use crate::timings::thread_ns;

/// Of the tasks that one process has in a step.
#[derive(Default)]
pub(crate) struct Load {
    pub tasks_left: AtomicUsize,
    /// Stretches that were left to other cores, and are not done.
    handed_over: AtomicUsize,
    pub most_skimming_ns: AtomicU64,
}

/// Its part of the meter fills up when it is dropped.
pub struct Share<'a> {
    meter: &'a Meter,
    load: &'a Load,
    weight: u64,
    given: AtomicU64,
}

/// Work that goes through stretches in order, each from the state that the one before has left.
pub trait Stretches: Sync {
    type State: Send;
    type Result: Send;
    type Error: Send;

    /// The state for another core, which does one stretch and drops it.
    fn fork(&self, state: &mut Self::State) -> Self::State;
    /// Leaves the same state as [`Self::work`], but much sooner, since it makes nothing else.
    fn skim(&self, state: &mut Self::State, number: usize) -> Result<(), Self::Error>;
    fn work(&self, state: &mut Self::State, number: usize) -> Result<Self::Result, Self::Error>;
}

impl<'a> Share<'a> {
    pub(crate) fn new(meter: &'a Meter, load: &'a Load, weight: u64) -> Self {
        Self { meter, load, weight, given: 0.into() }
    }

    /// The task has done `more` of its `all` units.
    pub fn advance(&self, more: u64, all: u64) {
        let weight = (self.weight as f64 * more as f64 / all.max(1) as f64) as u64;
        let before = self.given.fetch_add(weight, Relaxed);
        self.meter.advance(weight.min(self.weight.saturating_sub(before)));
    }

    /// Returns the results of so many stretches. While cores are idle, it leaves stretches to them and only
    /// skims those, to get ahead. The last is always done with `state` itself.
    pub fn relay<S: Stretches>(
        &self,
        stretches: &S,
        state: &mut S::State,
        count: usize,
    ) -> Result<Vec<S::Result>, S::Error> {
        let Load { tasks_left, handed_over, most_skimming_ns } = self.load;
        let (mut results, mut skimming_ns) = (Vec::from_iter((0..count).map(|_| None)), 0);
        rayon::scope(|scope| {
            for (number, result) in results.iter_mut().enumerate() {
                let idle = rayon::current_num_threads().saturating_sub(tasks_left.load(Relaxed));
                // One in reserve for each, since this core may be busy when they are done.
                let (waiting, later) = (handed_over.load(Relaxed), count - 1 - number);
                if waiting >= 2 * idle || later == 0 || (waiting >= idle && later == 1) {
                    *result = Some(Ok(stretches.work(state, number)?));
                    continue;
                }
                let (start_ns, mut own) = (thread_ns(), stretches.fork(state));
                handed_over.fetch_add(1, Relaxed);
                scope.spawn(move |_| {
                    *result = Some(stretches.work(&mut own, number));
                    handed_over.fetch_sub(1, Relaxed);
                });
                stretches.skim(state, number)?;
                skimming_ns += thread_ns() - start_ns;
            }
            Ok(())
        })?;
        most_skimming_ns.fetch_max(skimming_ns, Relaxed);
        results.into_iter().flatten().collect()
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.meter.advance(self.weight.saturating_sub(*self.given.get_mut()));
    }
}
