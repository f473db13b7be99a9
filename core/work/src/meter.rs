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

    pub(super) fn advance(&self, weight: u64) {
        self.done.fetch_add(weight, Relaxed);
    }
}
