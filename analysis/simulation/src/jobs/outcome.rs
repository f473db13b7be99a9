//! What became of the jobs, and the figures of that.

use serde::Serialize;

use super::Job;

/// A shorter job counts as this long in its slowdown.
const SHORTEST_S: f64 = 10.0;

/// A stretch in which a job ran.
pub struct Slice {
    pub job: usize,
    pub from_s: f64,
    pub to_s: f64,
    pub nodes: Vec<u32>,
}

/// By job; not a number for one that the policy never started or finished.
pub struct Outcome {
    pub starts_s: Vec<f64>,
    pub ends_s: Vec<f64>,
    pub runs_s: Vec<f64>,
    pub(super) done_s: Vec<f64>,
    pub slices: Vec<Slice>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Figures<T> {
    /// From the first submission to the last end.
    pub makespan_s: T,
    /// A suspended job waits too.
    pub mean_wait_s: T,
    pub max_wait_s: T,
    pub mean_bounded_slowdown: T,
    pub mean_run_s: T,
    pub utilisation: T,
}

/// The means over some seeds.
#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub means: Figures<f64>,
    /// At 95%; `None` for one run.
    pub intervals: Option<Figures<[f64; 2]>>,
}

impl Outcome {
    pub(super) fn new(jobs: usize) -> Self {
        let [starts_s, ends_s, runs_s] = [f64::NAN; 3].map(|unknown| vec![unknown; jobs]);
        Self { starts_s, ends_s, runs_s, done_s: vec![0.0; jobs], slices: Vec::new() }
    }

    pub fn figures(&self, jobs: &[Job], nodes: u32) -> Figures<f64> {
        let mean =
            |of: &dyn Fn(usize) -> f64| (0..jobs.len()).map(of).sum::<f64>() / jobs.len() as f64;
        let run_s = |job: usize| self.runs_s[job];
        let wait_s =
            |job: usize| (self.ends_s[job] - jobs[job].submit_s - run_s(job)).clamp(0.0, f64::MAX);
        let slowdown = |job| ((wait_s(job) + run_s(job)) / run_s(job).max(SHORTEST_S)).max(1.0);
        let last_s = self.ends_s.iter().copied().fold(0.0, f64::max);
        let makespan_s = last_s - jobs.first().map_or(0.0, |job| job.submit_s);
        let work = mean(&|job| run_s(job) * f64::from(jobs[job].nodes)) * jobs.len() as f64;
        let capacity = makespan_s * f64::from(nodes);
        Figures {
            makespan_s,
            mean_wait_s: mean(&wait_s),
            max_wait_s: (0..jobs.len()).map(wait_s).fold(0.0, f64::max),
            mean_bounded_slowdown: mean(&slowdown),
            mean_run_s: mean(&run_s),
            utilisation: if capacity > 0.0 { work / capacity } else { 0.0 },
        }
    }
}

impl Summary {
    pub fn of(runs: &[Figures<f64>]) -> Self {
        let count = runs.len() as f64;
        let mean = |of: fn(&Figures<f64>) -> f64| runs.iter().map(of).sum::<f64>() / count;
        let interval = |of: fn(&Figures<f64>) -> f64| {
            let mean = mean(of);
            let squares: f64 = runs.iter().map(|run| (of(run) - mean).powi(2)).sum();
            let half = students_t(runs.len() - 1) * (squares / (count - 1.0) / count).sqrt();
            [(mean - half).max(0.0), mean + half]
        };
        Self { means: each(mean), intervals: (runs.len() > 1).then(|| each(interval)) }
    }
}

fn each<T>(make: impl Fn(fn(&Figures<f64>) -> f64) -> T) -> Figures<T> {
    Figures {
        makespan_s: make(|run| run.makespan_s),
        mean_wait_s: make(|run| run.mean_wait_s),
        max_wait_s: make(|run| run.max_wait_s),
        mean_bounded_slowdown: make(|run| run.mean_bounded_slowdown),
        mean_run_s: make(|run| run.mean_run_s),
        utilisation: make(|run| run.utilisation),
    }
}

/// The 97.5% quantile: from a table, and then Fisher's expansion.
fn students_t(degrees: usize) -> f64 {
    const TABLE: [f64; 7] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365];
    let expansion = 1.96 + 2.372 / degrees as f64 + 2.823 / (degrees as f64).powi(2);
    TABLE.get(degrees - 1).copied().unwrap_or(expansion)
}
