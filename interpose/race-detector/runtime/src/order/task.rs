//! Explicit tasks: what they start after, and who waits for them.

use std::sync::{Arc, Mutex};

use rankscope_labels::Vector;
use rustc_hash::FxHashMap;

use super::{Meeting, Runner, Strand, Team, events};
use crate::detector::lock;

/// What a strand keeps about the tasks that it creates.
#[derive(Default)]
pub struct Offspring {
    children: Option<Arc<Meeting>>,
    /// The task groups that it has opened, innermost last.
    groups: Vec<Arc<Meeting>>,
    /// By the address in a `depend` clause.
    dependences: FxHashMap<usize, Arc<Dependence>>,
    /// In a final task or a team of one, no task is deferred.
    pub run_at_once: bool,
}

#[derive(Default)]
struct Dependence {
    writers: Meeting,
    readers: Meeting,
}

/// A task, or all tasks of one `taskloop`.
pub struct Task {
    pub origin: Meeting,
    team: Option<Arc<Team>>,
    phase: usize,
    siblings: Arc<Meeting>,
    group: Option<Arc<Meeting>>,
    /// With whether the task writes it.
    dependences: Mutex<Vec<(Arc<Dependence>, bool)>>,
    pub undeferred: bool,
    children_run_at_once: bool,
}

impl Task {
    pub fn create(parent: &mut Strand, undeferred: bool, is_final: bool) -> Arc<Self> {
        let at_once = parent.offspring.run_at_once || parent.team.is_none();
        let inherited = || parent.task.as_ref()?.group.clone();
        let task = Self {
            origin: Meeting::default(),
            team: parent.team.clone(),
            phase: parent.phase,
            group: parent.offspring.groups.last().cloned().or_else(inherited),
            siblings: parent.offspring.children.get_or_insert_default().clone(),
            dependences: Mutex::default(),
            undeferred: undeferred || at_once,
            children_run_at_once: is_final || at_once,
        };
        task.origin.leave(&mut parent.label);
        Arc::new(task)
    }

    pub fn depend(&self, parent: &mut Strand, address: usize, writes: bool) {
        let dependence = parent.offspring.dependences.entry(address).or_default();
        lock(&self.dependences).push((dependence.clone(), writes));
    }

    /// Its creation, and the tasks that it depends on. Those that depend on it have not run yet.
    pub fn past(&self) -> Vector {
        let mut past = Vector::default();
        self.origin.add_to(&mut past);
        for (dependence, writes) in lock(&self.dependences).iter() {
            events::add_to(&mut past);
            dependence.writers.add_to(&mut past);
            if *writes {
                dependence.readers.add_to(&mut past);
            }
        }
        past
    }

    /// Its body's frames will lie below `frames`.
    pub fn begin(self: Arc<Self>, runner: &mut Runner, frames: usize) {
        let mut past = self.past();
        // The undeferred tasks of a loop follow each other.
        if let Some(parent) = runner.current().filter(|_| self.undeferred) {
            parent.label.send(&mut past);
        }
        let mut strand = Box::new(Strand::apart(past));
        (strand.team, strand.phase) = (self.team.clone(), self.phase);
        strand.offspring.run_at_once = self.children_run_at_once;
        strand.task = Some(self);
        runner.enter(strand, frames);
    }

    /// Ends the task that the thread is running.
    pub fn end(runner: &mut Runner) {
        let Some(strand) = runner.leave() else { return };
        let (Some(task), label) = (&strand.task, &strand.label) else { return };
        for (dependence, writes) in lock(&task.dependences).iter() {
            if *writes { &dependence.writers } else { &dependence.readers }.leave_last(label);
        }
        task.siblings.leave_last(label);
        task.group.as_ref().inspect(|group| group.leave_last(label));
        task.team.as_ref().inspect(|team| team.barrier(task.phase).leave_last(label));
        if let Some(parent) = runner.current().filter(|_| task.undeferred) {
            parent.label.receive(label.vector());
        }
    }
}

impl Strand {
    pub fn after_taskwait(&mut self) {
        self.offspring.children.as_ref().inspect(|children| children.pick_up(&mut self.label));
        events::pick_up(&mut self.label);
        self.offspring.dependences.clear();
    }

    pub fn open_group(&mut self) {
        self.offspring.groups.push(Arc::default());
    }

    pub fn close_group(&mut self) {
        self.offspring.groups.pop().inspect(|group| group.pick_up(&mut self.label));
        events::pick_up(&mut self.label);
    }
}
