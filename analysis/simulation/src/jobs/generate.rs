//! Seeded jobs that arrive as a Poisson process.

use super::{Job, Traced};

/// Users ask for between once and so many times what they need.
const OVERESTIMATE: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Arrivals<'a> {
    pub jobs: usize,
    /// The work that arrives, as a share of what the cluster can do.
    pub load: f64,
    pub nodes: u32,
    /// Run times are exponential, and sizes are powers of two up to the largest, all alike.
    pub mean_run_s: f64,
    pub largest: u32,
    /// If there are any, each job runs one of them instead.
    pub programs: &'a [Traced],
}

impl Arrivals<'_> {
    pub fn draw(&self, seed: u64) -> Vec<Job> {
        let powers = self.largest.ilog2() + 1;
        let mean_work = match self.programs {
            [] => self.mean_run_s * (2_f64.powi(powers as i32) - 1.0) / f64::from(powers),
            all => {
                all.iter().map(|it| it.compact_s * f64::from(it.nodes)).sum::<f64>()
                    / all.len() as f64
            }
        };
        let (gap_s, mut random, mut submit_s) =
            (mean_work / (self.load * f64::from(self.nodes)), fastrand::Rng::with_seed(seed), 0.0);
        let job = |_| {
            let mut exponential = |mean: f64| -mean * (1.0 - random.f64()).ln();
            submit_s += exponential(gap_s);
            let drawn_s = exponential(self.mean_run_s);
            let program =
                (!self.programs.is_empty()).then(|| random.u32(..self.programs.len() as u32));
            let (nodes, run_s) = match program.map(|it| &self.programs[it as usize]) {
                Some(it) => (it.nodes, it.compact_s),
                None => (1 << random.u32(..powers), drawn_s),
            };
            Job {
                submit_s,
                nodes,
                asked_s: run_s * (1.0 + (OVERESTIMATE - 1.0) * random.f64()),
                run_s,
                program,
            }
        };
        (0..self.jobs).map(job).collect()
    }
}
