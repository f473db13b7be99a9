//! Seeded jobs that arrive as a Poisson process.

use super::{Job, Traced};

/// Users ask for between once and so many times what they need.
const OVERESTIMATE: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Arrivals {
    pub jobs: usize,
    /// The work that arrives, as a share of what the cluster can do.
    pub load: f64,
    /// Run times are exponential, and sizes are powers of two up to the largest, all alike.
    pub mean_run_s: f64,
    pub largest: u32,
}

impl Arrivals {
    /// For a cluster of `nodes`. If there are `programs`, each job runs one of them instead.
    pub fn draw(&self, nodes: u32, programs: &[Traced], seed: u64) -> Vec<Job> {
        let powers = self.largest.ilog2() + 1;
        let work = |program: &Traced| program.compact_s * f64::from(program.nodes);
        let mean_work = match programs {
            [] => self.mean_run_s * (2_f64.powi(powers as i32) - 1.0) / f64::from(powers),
            all => all.iter().map(work).sum::<f64>() / all.len() as f64,
        };
        let gap_s = mean_work / (self.load * f64::from(nodes));
        let mut random = fastrand::Rng::with_seed(seed);
        let mut submit_s = 0.0;
        let job = |_| {
            let mut exponential = |mean: f64| -mean * (1.0 - random.f64()).ln();
            submit_s += exponential(gap_s);
            let drawn_s = exponential(self.mean_run_s);
            let program = (!programs.is_empty()).then(|| random.u32(..programs.len() as u32));
            let (nodes, run_s) = match program.map(|place| &programs[place as usize]) {
                Some(traced) => (traced.nodes, traced.compact_s),
                None => (1 << random.u32(..powers), drawn_s),
            };
            let asked_s = run_s * (1.0 + (OVERESTIMATE - 1.0) * random.f64());
            Job { submit_s, nodes, asked_s, run_s, program }
        };
        (0..self.jobs).map(job).collect()
    }
}
