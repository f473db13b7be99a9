//! What `rankscope schedule` does: a cluster, the jobs that come to it, and a policy's figures.

use std::ops::Range;
use std::path::Path;

use rankscope_text::format::count;
use rankscope_trace::Trace;
use serde::Serialize;

use super::{Arrivals, Job, Options, Policy, Slice, Summary, Traced, read_log, run};
use crate::machine::Placement;
use crate::{Machine, Replay, SimulationError};

pub struct Queue<'a> {
    machine: &'a Machine,
    pub nodes: u32,
    /// Without a log, jobs are drawn, and run the programs if there are any.
    logged: Option<Vec<Job>>,
    programs: Vec<Traced>,
    skipped_jobs: usize,
    pub warnings: Vec<String>,
}

/// It serialises to the JSON of `rankscope schedule`, less the policy's name.
#[derive(Serialize)]
pub struct Report {
    pub nodes: u32,
    pub jobs: usize,
    skipped_jobs: usize,
    seeds: usize,
    #[serde(flatten)]
    pub summary: Summary,
    warnings: Vec<String>,
    /// Of the first seed, if they were asked for.
    #[serde(skip)]
    pub slices: Vec<Slice>,
    #[serde(skip)]
    pub first_makespan_s: f64,
}

impl<'a> Queue<'a> {
    /// For drawn jobs. Without `nodes`, the cluster is the whole machine.
    pub fn new(machine: &'a Machine, nodes: Option<u32>) -> Result<Self, SimulationError> {
        let nodes = nodes.or(machine.nodes).ok_or(SimulationError::NoClusterSize)?;
        if let Some(most) = machine.nodes.filter(|&most| most < nodes) {
            let cause = format!("it has {most} nodes, and --nodes is {nodes}");
            return Err(SimulationError::file(&machine.path, cause, "leave --nodes out"));
        }
        let (programs, warnings) = Default::default();
        Ok(Self { machine, nodes, logged: None, programs, skipped_jobs: 0, warnings })
    }

    pub fn of_log(
        path: &Path,
        machine: &'a Machine,
        nodes: Option<u32>,
    ) -> Result<Self, SimulationError> {
        let mut log = read_log(path)?;
        let to_nodes = |processors: u32| processors.div_ceil(machine.cores_per_node);
        let logged_nodes = log.processors.map(to_nodes).or(log.nodes);
        let queue = Self::new(machine, nodes.or(machine.nodes).or(logged_nodes))?;
        let nodes = queue.nodes;
        log.jobs.iter_mut().for_each(|job| job.nodes = to_nodes(job.nodes));
        let too_large = log.jobs.extract_if(.., |job| job.nodes > nodes).count();
        if log.jobs.is_empty() {
            let cause = format!("every job needs more than {nodes} nodes");
            return Err(SimulationError::file(path, cause, "raise --nodes"));
        }
        for (jobs, why) in [
            (log.unknown, "have no submit time, run time or size"),
            (too_large, &format!("need more than {nodes} nodes")),
        ] {
            if jobs > 0 {
                log.warnings.push(format!("{} jobs {why}, and are left out", count(jobs as u64)));
            }
        }
        let skipped_jobs = log.unknown + too_large;
        Ok(Self { logged: Some(log.jobs), skipped_jobs, warnings: log.warnings, ..queue })
    }

    /// Lets drawn jobs run this trace. Returns the notes of its prediction.
    pub fn add_program(
        &mut self,
        path: &Path,
        trace: &Trace,
    ) -> Result<Vec<String>, SimulationError> {
        let needed = (trace.meta().ranks.len() as u32).div_ceil(self.machine.cores_per_node);
        if needed > self.nodes {
            let cause = format!("it needs {needed} nodes, and the cluster has {}", self.nodes);
            return Err(SimulationError::file(path, cause, "raise --nodes, or `cores_per_node`"));
        }
        let mut compact = Machine { nodes: Some(needed), ..self.machine.clone() };
        if compact.placement != Placement::Cyclic {
            compact.placement = Placement::Block;
        }
        let replay = Replay::of(trace)?;
        let alone = replay.predict(&compact)?;
        let warnings = alone.warnings.iter().map(ToString::to_string).chain(alone.notes.clone());
        self.warnings.extend(warnings.map(|warning| format!("{}: {warning}", path.display())));
        self.programs.push(Traced::new(Box::new(replay), self.machine, alone.predicted_s));
        Ok(alone.notes)
    }

    /// Plays a new policy for each seed.
    pub fn play(
        mut self,
        policy: impl Fn() -> Box<dyn Policy>,
        arrivals: Arrivals,
        seeds: Range<u64>,
        wants_slices: bool,
    ) -> Result<Report, SimulationError> {
        let Self { machine, nodes, skipped_jobs, ref programs, warnings, .. } = self;
        if arrivals.largest > nodes {
            return Err(SimulationError::JobsTooLarge { largest: arrivals.largest, nodes });
        }
        let jobs = self.logged.as_ref().map_or(arrivals.jobs, Vec::len);
        let (mut runs, mut slices) = (Vec::new(), Vec::new());
        for seed in seeds {
            let jobs = self.logged.take().unwrap_or_else(|| arrivals.draw(nodes, programs, seed));
            let mut policy = policy();
            policy.admit(&jobs)?;
            let keeps_slices = wants_slices && runs.is_empty();
            let mut outcome =
                run(&jobs, &mut *policy, Options { nodes, machine, programs, keeps_slices });
            runs.push(outcome.figures(&jobs, nodes));
            slices.append(&mut outcome.slices);
        }
        if let Some(failure) = self.programs.iter_mut().find_map(|program| program.failure.take()) {
            return Err(failure);
        }
        let (seeds, summary) = (runs.len(), Summary::of(&runs));
        let first_makespan_s = runs.first().map_or(0.0, |first| first.makespan_s);
        Ok(Report { nodes, jobs, skipped_jobs, seeds, summary, warnings, slices, first_makespan_s })
    }
}
