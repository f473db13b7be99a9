//! What a scheduler sees and may do, and the loop that calls it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Job, Outcome, Slice, Traced};
use crate::Machine;
use crate::error::SimulationError;
use crate::machine::Placement;

/// Jobs are named by their place in the list.
pub trait Policy {
    /// Refuses jobs that it would never be done with.
    fn admit(&self, _jobs: &[Job]) -> Result<(), SimulationError> {
        Ok(())
    }
    fn submit(&mut self, job: usize, cluster: &Cluster);
    fn finish(&mut self, _job: usize, _cluster: &Cluster) {}
    /// Starts or suspends jobs. It is called once after all that happens at one moment.
    fn dispatch(&mut self, cluster: &mut Cluster);
}

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub nodes: u32,
    /// For its placement, and for the times of the traced programs.
    pub machine: &'a Machine,
    pub programs: &'a [Traced],
    /// Keep which job had which nodes when.
    pub keeps_slices: bool,
}

struct Running {
    since_s: f64,
    end_s: f64,
    planned_end_s: f64,
    nodes: Vec<u32>,
}

pub struct Cluster<'a> {
    jobs: &'a [Job],
    options: Options<'a>,
    now_s: f64,
    free: u32,
    /// `None` where it does not matter which nodes a job has.
    free_nodes: Option<Vec<u32>>,
    random: Option<fastrand::Rng>,
    running: FxHashMap<usize, Running>,
    /// By the bits of a time, which sort as it does.
    ends: BTreeSet<(u64, usize)>,
    planned_ends: BTreeMap<(u64, usize), u32>,
    alarm_s: Option<f64>,
    outcome: Outcome,
}

impl Cluster<'_> {
    pub fn now_s(&self) -> f64 {
        self.now_s
    }

    pub fn nodes(&self) -> u32 {
        self.options.nodes
    }

    pub fn free(&self) -> u32 {
        self.free
    }

    pub fn job(&self, job: usize) -> &Job {
        &self.jobs[job]
    }

    /// When each running job's asked time is up, the earliest first, with its number of nodes.
    pub fn planned_ends(&self) -> impl Iterator<Item = (f64, u32)> {
        let ends = self.planned_ends.iter();
        ends.map(|(&(bits, _), &nodes)| (f64::from_bits(bits).max(self.now_s), nodes))
    }

    /// Asks for a dispatch at this time, in place of the last such wish.
    pub fn wake_at(&mut self, time_s: Option<f64>) {
        self.alarm_s = time_s.filter(|&time_s| time_s > self.now_s);
    }

    /// Starts or resumes it. False if it does not fit, is not waiting, or has not been submitted.
    pub fn start(&mut self, number: usize) -> bool {
        let Self { now_s, ref mut outcome, .. } = *self;
        let job = &self.jobs[number];
        if job.nodes > self.free
            || job.submit_s > now_s
            || !outcome.ends_s[number].is_nan()
            || self.running.contains_key(&number)
        {
            return false;
        }
        self.free -= job.nodes;
        let nodes = match (&mut self.free_nodes, &mut self.random) {
            (None, _) => Vec::new(),
            (Some(free), None) => free.drain(..job.nodes as usize).collect(),
            (Some(free), Some(random)) => {
                (0..job.nodes).map(|_| free.swap_remove(random.usize(..free.len()))).collect()
            }
        };
        if outcome.starts_s[number].is_nan() {
            let Options { machine, programs, .. } = self.options;
            let program = job.program.and_then(|place| programs.get(place as usize));
            outcome.starts_s[number] = now_s;
            outcome.runs_s[number] = program.map_or(job.run_s, |own| own.run_s(machine, &nodes));
        }
        let [end_s, planned_end_s] = [outcome.runs_s[number], job.asked_s]
            .map(|length_s| now_s + (length_s - outcome.done_s[number]).max(0.0));
        self.ends.insert((end_s.to_bits(), number));
        self.planned_ends.insert((planned_end_s.to_bits(), number), job.nodes);
        self.running.insert(number, Running { since_s: now_s, end_s, planned_end_s, nodes });
        true
    }

    /// It keeps the work that it has done, and may go on on other nodes.
    pub fn suspend(&mut self, job: usize) {
        let Some(Running { since_s, end_s, planned_end_s, nodes }) = self.running.remove(&job)
        else {
            return;
        };
        self.ends.remove(&(end_s.to_bits(), job));
        self.planned_ends.remove(&(planned_end_s.to_bits(), job));
        self.free += self.jobs[job].nodes;
        self.outcome.done_s[job] += self.now_s - since_s;
        if let Some(free) = &mut self.free_nodes {
            free.extend(&nodes);
            self.random.is_none().then(|| free.sort());
        }
        if self.options.keeps_slices {
            self.outcome.slices.push(Slice { job, from_s: since_s, to_s: self.now_s, nodes });
        }
    }

    fn next_end(&self) -> Option<(f64, usize)> {
        self.ends.first().map(|&(bits, job)| (f64::from_bits(bits), job))
    }
}

/// The jobs are in the order of submission, from time 0 on.
pub fn run(jobs: &[Job], policy: &mut dyn Policy, options: Options) -> Outcome {
    let random = match options.machine.placement {
        Placement::Random(seed) => Some(fastrand::Rng::with_seed(seed)),
        _ => None,
    };
    let names_nodes = options.keeps_slices || !options.programs.is_empty();
    let mut cluster = Cluster {
        jobs,
        options,
        now_s: 0.0,
        free: options.nodes,
        free_nodes: names_nodes.then(|| (0..options.nodes).collect()),
        random,
        running: FxHashMap::default(),
        ends: BTreeSet::new(),
        planned_ends: BTreeMap::new(),
        alarm_s: None,
        outcome: Outcome::new(jobs.len()),
    };
    let mut coming = jobs.iter().map(|job| job.submit_s).enumerate().peekable();
    loop {
        let submit_s = coming.peek().map(|&(_, submit_s)| submit_s);
        let end_s = cluster.next_end().map(|(end_s, _)| end_s);
        let next_s = [submit_s, end_s, cluster.alarm_s].into_iter().flatten().reduce(f64::min);
        let Some(now_s) = next_s else { return cluster.outcome };
        cluster.now_s = now_s;
        cluster.wake_at(cluster.alarm_s);
        while let Some((_, job)) = cluster.next_end().filter(|&(end_s, _)| end_s <= now_s) {
            cluster.suspend(job);
            cluster.outcome.ends_s[job] = now_s;
            policy.finish(job, &cluster);
        }
        while let Some((job, _)) = coming.next_if(|&(_, submit_s)| submit_s <= now_s) {
            policy.submit(job, &cluster);
        }
        policy.dispatch(&mut cluster);
    }
}
