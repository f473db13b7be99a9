//! A sequence of accesses with a label.

use std::sync::Arc;

use rankscope_labels::{DvLabel, Vector};

use super::task::{Task, TaskContext};
use super::{SyncPoint, Team, events, spares};
use crate::history::LAST_VERSION;

pub struct Strand {
    pub label: DvLabel,
    holds_spare: bool,
    pub context: TaskContext,
    /// It has used something that belongs to the thread which runs it.
    pub bound: bool,
    /// OpenMP or MPI may be combining a reduction, under an order that it does not report.
    pub unwatched: bool,
    /// Its past at its last release fence, which relaxed stores pass on.
    pub fenced: Option<Vector>,
    /// What relaxed loads have met, and the next acquire fence takes in.
    pub glimpsed: Vector,
}

impl Strand {
    pub fn new(label: DvLabel, holds_spare: bool) -> Self {
        Self {
            label,
            holds_spare,
            context: TaskContext::default(),
            bound: false,
            unwatched: false,
            fenced: None,
            glimpsed: Vector::default(),
        }
    }

    /// With an identifier of its own.
    pub fn apart(past: Vector) -> Self {
        Self::new(DvLabel::apart(spares::take_or_stop(&past), past), true)
    }

    pub fn renew_if_worn_out(&mut self) {
        if self.label.stamp().version >= LAST_VERSION {
            self.label.rename(spares::take_or_stop(self.label.vector()));
            self.holds_spare = true;
        }
    }

    pub fn create_task(&mut self, undeferred: bool, is_final: bool) -> Arc<Task> {
        Arc::new(self.context.create_task(&mut self.label, undeferred, is_final))
    }

    pub fn after_taskwait(&mut self) {
        self.context.after_taskwait(&mut self.label);
    }

    pub fn close_group(&mut self) {
        self.context.close_group(&mut self.label);
    }

    pub fn reach_barrier(&mut self) {
        let phase = self.context.phase;
        self.leave_at(|team| team.barrier(phase));
    }

    pub fn pass_barrier(&mut self) {
        let phase = self.context.phase;
        self.pick_up_at(|team| team.barrier(phase));
        events::pick_up(&mut self.label);
        self.context.phase += 1;
    }

    pub fn leave_at(&mut self, point: impl Fn(&Team) -> &SyncPoint) {
        self.context.team.as_ref().inspect(|team| point(team).leave(&mut self.label));
    }

    pub fn pick_up_at(&mut self, point: impl Fn(&Team) -> &SyncPoint) {
        self.context.team.as_ref().inspect(|team| point(team).pick_up(&mut self.label));
    }
}

impl Drop for Strand {
    fn drop(&mut self) {
        if self.holds_spare {
            spares::give_back(self.label.stamp());
        }
    }
}
