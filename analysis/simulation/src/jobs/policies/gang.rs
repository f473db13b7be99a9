//! Gang scheduling: jobs are packed into the rows of Ousterhout's matrix, which take turns.

use std::collections::VecDeque;

use crate::error::SimulationError;
use crate::jobs::{Cluster, Job, Policy};

/// Of all jobs together. They take a few minutes to play.
const MOST_TURNS: f64 = 1e9;

#[derive(Default, Clone)]
struct Row {
    jobs: Vec<usize>,
    nodes: u32,
}

pub struct Gang {
    rows: Vec<Row>,
    quantum_s: f64,
    /// Those that fit into no row yet, in the order of submission.
    waiting: VecDeque<usize>,
    active: usize,
    turn_ends_s: f64,
}

impl Gang {
    pub fn new(rows: usize, quantum_s: f64) -> Self {
        let rows = vec![Row::default(); rows.max(1)];
        Self { rows, quantum_s, waiting: VecDeque::new(), active: 0, turn_ends_s: 0.0 }
    }
}

impl Policy for Gang {
    fn admit(&self, jobs: &[Job]) -> Result<(), SimulationError> {
        let runs_s = || jobs.iter().map(|job| job.run_s);
        // A job that is alone takes no turns.
        let shared_s = runs_s().sum::<f64>() - runs_s().fold(0.0, f64::max);
        match self.rows.len() > 1 && shared_s / self.quantum_s > MOST_TURNS {
            true => Err(SimulationError::TooManyTurns { least_quantum_s: shared_s / MOST_TURNS }),
            false => Ok(()),
        }
    }

    fn submit(&mut self, job: usize, _: &Cluster) {
        self.waiting.push_back(job);
    }

    fn finish(&mut self, job: usize, cluster: &Cluster) {
        let row = &mut self.rows[self.active];
        row.jobs.retain(|&other| other != job);
        row.nodes -= cluster.job(job).nodes;
    }

    fn dispatch(&mut self, cluster: &mut Cluster) {
        let now_s = cluster.now_s();
        let (count, last) = (self.rows.len(), self.active);
        let rows_from = |first: usize| (first..first + count).map(|row| row % count);
        let is_shared = |rows: &[Row]| rows.iter().filter(|row| !row.jobs.is_empty()).count() > 1;
        // A row that was alone begins its turn when another comes.
        if !is_shared(&self.rows) {
            self.turn_ends_s = now_s + self.quantum_s;
        }
        let mut fresh = self.rows[last].jobs.len();
        let has_ended = fresh == 0;
        while let Some(&job) = self.waiting.front()
            && let nodes = cluster.job(job).nodes
            && let Some(row) =
                rows_from(last).find(|&row| self.rows[row].nodes + nodes <= cluster.nodes())
        {
            self.rows[row].jobs.push(job);
            self.rows[row].nodes += nodes;
            self.waiting.pop_front();
        }
        if now_s >= self.turn_ends_s || (has_ended && self.rows[last].jobs.is_empty()) {
            self.rows[last].jobs.iter().for_each(|&job| cluster.suspend(job));
            self.active =
                rows_from(last + 1).find(|&row| !self.rows[row].jobs.is_empty()).unwrap_or(last);
            (self.turn_ends_s, fresh) = (now_s + self.quantum_s, 0);
        }
        self.rows[self.active].jobs[fresh..].iter().for_each(|&job| _ = cluster.start(job));
        cluster.wake_at(is_shared(&self.rows).then_some(self.turn_ends_s));
    }
}
