//! How far a merge has come, for another thread to show.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Meter {
    total: AtomicU64,
    done: AtomicU64,
    resumed: AtomicU64,
}

/// Both are shares of the whole.
pub struct Reading {
    pub done: f64,
    /// Of that, what an interrupted merge had done.
    pub resumed: f64,
}

impl Meter {
    /// `None` until the logs have been looked through.
    pub fn reading(&self) -> Option<Reading> {
        let total = self.total.load(Relaxed) as f64;
        let share = |weight: &AtomicU64| weight.load(Relaxed) as f64 / total;
        (total > 0.0).then(|| Reading { done: share(&self.done), resumed: share(&self.resumed) })
    }

    pub fn start(&self, total: u64) {
        self.done.store(0, Relaxed);
        self.resumed.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    pub(super) fn resume(&self, weight: u64) {
        self.resumed.fetch_add(weight, Relaxed);
    }

    pub(super) fn share(&self, weight: u64) -> Share<'_> {
        Share { meter: self, weight, given: 0 }
    }
}

/// One task's part of the meter. It fills up when it is dropped.
pub struct Share<'a> {
    meter: &'a Meter,
    weight: u64,
    given: u64,
}

impl Share<'_> {
    /// The task has done `more` of its `all` units.
    pub fn advance(&mut self, more: u64, all: u64) {
        let weight = (self.weight as f64 * more as f64 / all.max(1) as f64) as u64;
        let weight = weight.min(self.weight - self.given);
        self.given += weight;
        self.meter.done.fetch_add(weight, Relaxed);
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.meter.done.fetch_add(self.weight - self.given, Relaxed);
    }
}
