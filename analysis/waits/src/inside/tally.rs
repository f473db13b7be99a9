//! The samples of some stretches, and what they say about the time in a part of them.
//!
//! The stretches' time is known exactly. Samples only give each part's share, so its error is that
//! of a proportion.

use rankscope_trace::Name;
use rankscope_trace::rows::{Sample, ThreadState};
use rustc_hash::{FxHashMap, FxHashSet};

pub const USUAL_PERIOD_NS: f64 = 1e7;
/// Samples that fall short of the time by this many standard errors have missed some of it.
const SHORTFALL: f64 = 3.0;
/// Added to a part and to the rest, so that few samples never look certain (Agresti and Coull).
const PRIOR_SAMPLES: f64 = 2.0;

#[derive(Default)]
pub struct Tally {
    pub ns: f64,
    pub steps: u64,
    pub regions: FxHashMap<Name, f64>,
    /// The samples' time, by frame and whether the thread was blocked.
    pub frames: FxHashMap<(u32, bool), f64>,
    sampled_ns: f64,
    /// The sum of each sample's time and its period multiplied.
    squares: f64,
    /// Makes its times comparable with those of the other side.
    pub scale: f64,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub ns: f64,
    pub variance: f64,
}

impl Tally {
    pub fn add(&mut self, sample: &Sample) {
        let (ns, is_blocked) = (sample.duration_ns as f64, sample.state == ThreadState::Blocked);
        *self.frames.entry((sample.frame, is_blocked)).or_default() += ns;
        self.sampled_ns += ns;
        // One sample can stand for a long sleep, and is then as good as many.
        self.squares += ns * if is_blocked { ns.min(USUAL_PERIOD_NS) } else { ns };
    }

    pub fn leave_out(&mut self, frames: &FxHashSet<u32>) {
        let left_out = self.frames.extract_if(|(frame, _), _| frames.contains(frame));
        let ns: f64 = left_out.map(|(_, ns)| ns).sum();
        if ns > 0.0 {
            self.ns *= 1.0 - ns / self.whole_ns();
            self.squares *= 1.0 - ns / self.sampled_ns;
            self.sampled_ns -= ns;
            // Their times are not split in this way.
            self.regions.clear();
        }
        self.scale = 1.0;
    }

    pub fn scaled(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// How many samples make up this much of their time.
    pub fn samples(&self, sampled_ns: f64) -> f64 {
        sampled_ns / self.period_ns()
    }

    /// The time in a part whose samples add up to `sampled_ns`.
    pub fn estimate(&self, sampled_ns: f64) -> Estimate {
        let (ns, whole_ns) = (self.scale * self.ns, self.whole_ns());
        let all = self.samples(whole_ns) + 2.0 * PRIOR_SAMPLES;
        let share = (self.samples(sampled_ns) + PRIOR_SAMPLES) / all;
        let variance = ns * ns * share * (1.0 - share) / all;
        Estimate { ns: ns * sampled_ns / whole_ns, variance }
    }

    fn period_ns(&self) -> f64 {
        if self.sampled_ns >= 1.0 { self.squares / self.sampled_ns } else { USUAL_PERIOD_NS }
    }

    /// Time that the samples have missed must not go to the functions that they saw.
    fn whole_ns(&self) -> f64 {
        let has_gaps = self.ns - self.sampled_ns > SHORTFALL * (self.ns * self.period_ns()).sqrt();
        if has_gaps { self.ns } else { self.sampled_ns }.max(1.0)
    }
}
