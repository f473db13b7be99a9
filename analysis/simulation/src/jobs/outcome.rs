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
        let [starts_s, ends_s, runs_s, done_s] =
            [f64::NAN, f64::NAN, f64::NAN, 0.0].map(|it| vec![it; jobs]);
        Self { starts_s, ends_s, runs_s, done_s, slices: Vec::new() }
    }

    pub fn figures(&self, jobs: &[Job], nodes: u32) -> Figures<f64> {
        let all = || {
            jobs.iter().zip(self.ends_s.iter().zip(&self.runs_s)).map(|(job, (&end_s, &run_s))| {
                ((end_s - job.submit_s - run_s).clamp(0.0, f64::MAX), run_s, job)
            })
        };
        let mean = |of: &dyn Fn(f64, f64, &Job) -> f64| {
            all().map(|it| of(it.0, it.1, it.2)).sum::<f64>() / jobs.len() as f64
        };
        let makespan_s = self.ends_s.iter().copied().fold(0.0, f64::max)
            - jobs.first().map_or(0.0, |it| it.submit_s);
        let work = mean(&|_, run_s, job| run_s * f64::from(job.nodes)) * jobs.len() as f64;
        Figures {
            makespan_s,
            mean_wait_s: mean(&|wait_s, _, _| wait_s),
            max_wait_s: all().map(|it| it.0).fold(0.0, f64::max),
            mean_bounded_slowdown: mean(&|wait_s, run_s, _| {
                ((wait_s + run_s) / run_s.max(SHORTEST_S)).max(1.0)
            }),
            mean_run_s: mean(&|_, run_s, _| run_s),
            utilisation: if makespan_s > 0.0 {
                work / (makespan_s * f64::from(nodes))
            } else {
                0.0
            },
        }
    }
}

impl Summary {
    pub fn of(runs: &[Figures<f64>]) -> Self {
        let count = runs.len() as f64;
        let mean = |of: fn(&Figures<f64>) -> f64| runs.iter().map(of).sum::<f64>() / count;
        let interval = |of: fn(&Figures<f64>) -> f64| {
            let variance =
                runs.iter().map(|it| (of(it) - mean(of)).powi(2)).sum::<f64>() / (count - 1.0);
            let half = students_t(runs.len() - 1) * (variance / count).sqrt();
            [(mean(of) - half).max(0.0), mean(of) + half]
        };
        Self { means: each(mean), intervals: (runs.len() > 1).then(|| each(interval)) }
    }
}

fn each<T>(make: impl Fn(fn(&Figures<f64>) -> f64) -> T) -> Figures<T> {
    Figures {
        makespan_s: make(|it| it.makespan_s),
        mean_wait_s: make(|it| it.mean_wait_s),
        max_wait_s: make(|it| it.max_wait_s),
        mean_bounded_slowdown: make(|it| it.mean_bounded_slowdown),
        mean_run_s: make(|it| it.mean_run_s),
        utilisation: make(|it| it.utilisation),
    }
}

/// The 97.5% quantile: from a table, and then Fisher's expansion.
fn students_t(degrees: usize) -> f64 {
    let expansion = 1.96 + 2.372 / degrees as f64 + 2.823 / (degrees as f64).powi(2);
    [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365]
        .get(degrees - 1)
        .copied()
        .unwrap_or(expansion)
}
