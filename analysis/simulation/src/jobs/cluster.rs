//! What a scheduler sees and may do, and the loop that calls it.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Job, Outcome, Slice, Traced};
use crate::Machine;
use crate::machine::Placement;

/// Jobs are named by their place in the list.
pub trait Policy {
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
        self.planned_ends
            .iter()
            .map(|(&(bits, _), &nodes)| (f64::from_bits(bits).max(self.now_s), nodes))
    }

    /// Asks for a dispatch at this time, in place of the last such wish.
    pub fn wake_at(&mut self, time_s: Option<f64>) {
        self.alarm_s = time_s.filter(|&it| it > self.now_s);
    }

    /// Starts or resumes it. False if it does not fit, is not waiting, or has not been submitted.
    pub fn start(&mut self, number: usize) -> bool {
        let (job, now_s, outcome) = (&self.jobs[number], self.now_s, &mut self.outcome);
        if job.nodes > self.free
            || job.submit_s > now_s
            || !outcome.ends_s[number].is_nan()
            || self.running.contains_key(&number)
        {
            return false;
        }
        self.free -= job.nodes;
        let mut nodes = Vec::new();
        if let Some(free) = &mut self.free_nodes {
            match &mut self.random {
                Some(random) => nodes
                    .extend((0..job.nodes).map(|_| free.swap_remove(random.usize(..free.len())))),
                None => nodes.extend(free.drain(..job.nodes as usize)),
            }
        }
        if outcome.starts_s[number].is_nan() {
            let program = job.program.and_then(|it| self.options.programs.get(it as usize));
            outcome.starts_s[number] = now_s;
            outcome.runs_s[number] =
                program.map_or(job.run_s, |it| it.run_s(self.options.machine, &nodes));
        }
        let [end_s, planned_end_s] = [outcome.runs_s[number], job.asked_s]
            .map(|it| now_s + (it - outcome.done_s[number]).max(0.0));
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
        self.outcome.slices.extend(self.options.keeps_slices.then_some(Slice {
            job,
            from_s: since_s,
            to_s: self.now_s,
            nodes,
        }));
    }
}

/// The jobs are in the order of submission, from time 0 on.
pub fn run(jobs: &[Job], policy: &mut dyn Policy, options: Options) -> Outcome {
    let random = match options.machine.placement {
        Placement::Random(seed) => Some(fastrand::Rng::with_seed(seed)),
        _ => None,
    };
    let free_nodes = (options.keeps_slices || !options.programs.is_empty())
        .then(|| (0..options.nodes).collect());
    let ((running, ends, planned_ends, alarm_s), outcome) =
        (Default::default(), Outcome::new(jobs.len()));
    let mut it = Cluster {
        jobs,
        options,
        now_s: 0.0,
        free: options.nodes,
        free_nodes,
        random,
        running,
        ends,
        planned_ends,
        alarm_s,
        outcome,
    };
    let mut submitted = 0;
    loop {
        let times_s = [
            jobs.get(submitted).map(|it| it.submit_s),
            it.ends.first().map(|it| f64::from_bits(it.0)),
            it.alarm_s,
        ];
        let Some(now_s) = times_s.into_iter().flatten().reduce(f64::min) else { return it.outcome };
        (it.now_s, it.alarm_s) = (now_s, it.alarm_s.filter(|&alarm_s| alarm_s > now_s));
        while let Some(&(_, job)) = it.ends.first().filter(|it| f64::from_bits(it.0) <= now_s) {
            it.suspend(job);
            it.outcome.ends_s[job] = now_s;
            policy.finish(job, &it);
        }
        while jobs.get(submitted).is_some_and(|it| it.submit_s <= now_s) {
            policy.submit(submitted, &it);
            submitted += 1;
        }
        policy.dispatch(&mut it);
    }
}
