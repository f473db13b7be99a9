//! Explicit tasks: what they start after, and who waits for them.

use std::sync::{Arc, Mutex};

use rankscope_labels::{DvLabel, Vector};
use rustc_hash::FxHashMap;

use super::{SyncPoint, Team, events};
use crate::detector::lock;

/// What OpenMP keeps for each task, implicit or explicit, and hands down to those that it creates.
#[derive(Default)]
pub struct TaskContext {
    pub team: Option<Arc<Team>>,
    /// How many of the team's barriers lie behind it.
    pub phase: usize,
    /// What it runs, if it is an explicit task.
    pub task: Option<Arc<Task>>,
    /// Unless it is final or in a team of one.
    pub may_defer: bool,
    children: Option<Arc<SyncPoint>>,
    /// The task groups that it has opened, innermost last.
    groups: Vec<Arc<SyncPoint>>,
    /// By the address in a `depend` clause.
    dependences: FxHashMap<usize, Arc<Dependence>>,
}

#[derive(Default)]
struct Dependence {
    writers: SyncPoint,
    readers: SyncPoint,
}

/// A task, or all tasks of one `taskloop`.
pub struct Task {
    pub origin: SyncPoint,
    team: Option<Arc<Team>>,
    phase: usize,
    siblings: Arc<SyncPoint>,
    group: Option<Arc<SyncPoint>>,
    /// With whether the task writes it.
    dependences: Mutex<Vec<(Arc<Dependence>, bool)>>,
    pub undeferred: bool,
    may_defer: bool,
}

impl TaskContext {
    /// `creator` is the label that goes with this context.
    pub fn create_task(&mut self, creator: &mut DvLabel, undeferred: bool, is_final: bool) -> Task {
        let task = Task {
            origin: SyncPoint::default(),
            team: self.team.clone(),
            phase: self.phase,
            group: self.groups.last().or_else(|| self.task.as_ref()?.group.as_ref()).cloned(),
            siblings: self.children.get_or_insert_default().clone(),
            dependences: Mutex::default(),
            undeferred: undeferred || !self.may_defer,
            may_defer: self.may_defer && !is_final,
        };
        task.origin.leave(creator);
        task
    }

    pub fn add_dependence(&mut self, child: &Task, address: usize, writes: bool) {
        let dependence = self.dependences.entry(address).or_default();
        lock(&child.dependences).push((dependence.clone(), writes));
    }

    pub fn after_taskwait(&mut self, waiter: &mut DvLabel) {
        self.children.as_ref().inspect(|children| children.pick_up(waiter));
        events::pick_up(waiter);
        self.dependences.clear();
    }

    pub fn open_group(&mut self) {
        self.groups.push(Arc::default());
    }

    pub fn close_group(&mut self, waiter: &mut DvLabel) {
        self.groups.pop().inspect(|group| group.pick_up(waiter));
        events::pick_up(waiter);
    }
}

impl Task {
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

    pub fn context(self: Arc<Self>) -> TaskContext {
        let Self { phase, may_defer, .. } = *self;
        let team = self.team.clone();
        TaskContext { team, phase, may_defer, task: Some(self), ..TaskContext::default() }
    }

    /// Leaves its `last` label wherever something may wait for it.
    pub fn complete(&self, last: &DvLabel) {
        for (dependence, writes) in lock(&self.dependences).iter() {
            if *writes { &dependence.writers } else { &dependence.readers }.leave_last(last);
        }
        self.siblings.leave_last(last);
        self.group.as_ref().inspect(|group| group.leave_last(last));
        self.team.as_ref().inspect(|team| team.barrier(self.phase).leave_last(last));
    }
}
