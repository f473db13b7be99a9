//! Times work that several ranks do together.

use std::time::{Duration, Instant};

use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;

use crate::job;

/// The cases take turns, so that a busy moment on the machine spoils none entirely.
const TURNS: u64 = 21;
/// Enough for a case whose single run outlasts a turn's share of the budget.
const FEWEST_TURNS: u64 = 5;
/// More would only swell a trace.
const LONGEST_BATCH: f64 = 250.0;

#[derive(Clone, Copy)]
pub enum Effort {
    /// About this long for each case, after a warm-up.
    Budget(Duration),
    /// Exactly this many runs of each case, and no others.
    Runs(u64),
}

#[derive(Clone, Default)]
pub struct Timing {
    /// Timed ones, without the warm-up.
    pub runs: u64,
    batch_means_s: Vec<f64>,
}

impl Timing {
    pub fn add(&mut self, runs: u64, seconds: f64) {
        self.runs += runs;
        self.batch_means_s.push(seconds / runs as f64);
    }

    /// Of one run, in the median batch.
    pub fn time_s(&self) -> f64 {
        let mut sorted = self.batch_means_s.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) / 2]
    }
}

pub fn time(runs: u64, mut run: impl FnMut()) -> Duration {
    let start = Instant::now();
    (0..runs).for_each(|_| run());
    start.elapsed()
}

/// `batch(case, runs)` returns this rank's time. The slowest rank's counts, so all decide alike.
pub fn compare(
    team: &SimpleCommunicator,
    cases: usize,
    effort: Effort,
    mut batch: impl FnMut(usize, u64) -> Duration,
) -> Vec<Timing> {
    let warms_up = matches!(effort, Effort::Budget(_));
    let mut timed = |case, runs| {
        if warms_up {
            batch(case, 1);
        }
        team.barrier();
        job::greatest(team, batch(case, runs).as_secs_f64())
    };
    let total_runs = |case| match effort {
        Effort::Runs(runs) => runs,
        Effort::Budget(budget) => {
            let affordable = budget.as_secs_f64() / timed(case, 1).min(timed(case, 1));
            (affordable.min(LONGEST_BATCH * TURNS as f64) as u64).max(FEWEST_TURNS)
        }
    };
    let totals: Vec<u64> = (0..cases).map(total_runs).collect();
    let mut timings = vec![Timing::default(); cases];
    for turn in 1..=TURNS {
        for (case, timing) in timings.iter_mut().enumerate() {
            let runs = totals[case] * turn / TURNS - timing.runs;
            if runs > 0 {
                timing.add(runs, timed(case, runs));
            }
        }
    }
    timings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_batch_does_not_move_the_time() {
        let mut timing = Timing::default();
        [18.0, 0.5, 1.0].into_iter().for_each(|seconds| timing.add(2, seconds));
        assert_eq!((timing.runs, timing.time_s()), (6, 0.5));
    }
}
