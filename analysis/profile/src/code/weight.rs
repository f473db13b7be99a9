//! The time that some samples stand for, and how far chance may have put it off.

use std::ops::AddAssign;

use rankscope_query::seconds;

/// A difference of fewer standard errors counts as chance.
const LEAST_ERRORS: f64 = 3.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Weight {
    pub ns: i64,
    pub samples: u64,
    /// The sum of the squares of the samples' seconds.
    squares: f64,
}

impl Weight {
    pub(super) fn new(ns: i64, samples: u64) -> Self {
        let (ns, samples) = (ns.max(0), samples.max(1));
        Self { ns, samples, squares: seconds(ns).powi(2) / samples as f64 }
    }

    pub fn time_s(self) -> f64 {
        seconds(self.ns)
    }

    pub fn share_of(self, whole: Self) -> f64 {
        self.ns as f64 / whole.ns.max(1) as f64
    }

    /// Of one of so many ranks that have this together. The time of the `whole` is measured, so only
    /// its division is drawn by chance. No time is known better than to one sample.
    pub(super) fn error_s(self, whole: Self, ranks: usize) -> f64 {
        let sample_s = whole.time_s() / whole.samples.max(1) as f64;
        let variance = self.squares * (1.0 - self.share_of(whole)).max(0.0);
        (variance / ranks.max(1) as f64 + sample_s.powi(2)).sqrt()
    }

    /// As a part of `whole`.
    pub fn estimate(self, whole: Self) -> Estimate {
        Estimate { time_s: self.time_s(), error_s: self.error_s(whole, 1) }
    }
}

impl AddAssign for Weight {
    fn add_assign(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.samples = self.samples.saturating_add(other.samples);
        self.squares += other.squares;
    }
}

/// A time with its standard error.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Estimate {
    pub time_s: f64,
    pub error_s: f64,
}

impl Estimate {
    pub fn times(self, factor: f64) -> Self {
        Self { time_s: self.time_s * factor, error_s: self.error_s * factor }
    }

    /// The other comes from samples of its own.
    pub fn less(self, other: Self) -> Self {
        Self { time_s: self.time_s - other.time_s, error_s: self.error_s.hypot(other.error_s) }
    }

    /// It is too far from 0 for that.
    pub fn is_beyond_chance(self) -> bool {
        self.time_s.abs() > LEAST_ERRORS * self.error_s
    }
}

/// Time on a processor and time asleep, kept apart.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Weights {
    pub running: Weight,
    pub blocked: Weight,
}

impl Weights {
    pub fn both(mut self) -> Weight {
        self.running += self.blocked;
        self.running
    }
}

impl AddAssign for Weights {
    fn add_assign(&mut self, other: Self) {
        self.running += other.running;
        self.blocked += other.blocked;
    }
}
