//! A parallel region: its fork, its barriers and its join.

use std::sync::Arc;

use rankscope_labels::Label;

use super::{Meeting, Runner, Strand, events};
use crate::os;

/// More than the detector's frames take, between the runtime's and [`Team::begin_member`].
const OWN_FRAMES_BYTES: usize = 2048;

pub struct Team {
    /// The parent's label at the fork.
    origin: Label,
    /// Barriers use these in turn: no member can reach the next but one before all have left.
    barriers: [Meeting; 2],
    /// For `ordered`, in both its forms.
    pub ordered: Meeting,
    pub copyprivate: Meeting,
}

impl Team {
    pub fn fork(parent: &Strand) -> Arc<Self> {
        Arc::new(Self {
            origin: parent.label.clone(),
            barriers: Default::default(),
            ordered: Meeting::default(),
            copyprivate: Meeting::default(),
        })
    }

    pub fn barrier(&self, phase: usize) -> &Meeting {
        &self.barriers[phase % 2]
    }

    pub fn begin_member(self: &Arc<Self>, runner: &mut Runner, index: u32, size: u32) {
        let mut member = match self.origin.child(index, size) {
            Some(label) => Strand::new(label, false),
            None => Strand::apart(self.origin.vector().clone()),
        };
        member.team = Some(self.clone());
        member.offspring.run_at_once = size == 1;
        // A worker has no frame of the program's yet, and the first member follows its parent.
        let frames = if index == 0 { 0 } else { os::stack_pointer() + OWN_FRAMES_BYTES };
        runner.enter(Box::new(member), frames);
    }

    pub fn end_member(runner: &mut Runner) {
        if runner.current().is_some_and(|strand| strand.team.is_some())
            && let Some(member) = runner.leave()
            && let Some(team) = &member.team
        {
            team.barrier(member.phase).leave_last(&member.label);
        }
    }

    pub fn join(&self, parent: &mut Strand) {
        self.barriers.iter().for_each(|barrier| barrier.pick_up(&mut parent.label));
        events::pick_up(&mut parent.label);
    }
}

impl Strand {
    pub fn reach_barrier(&mut self) {
        self.team.as_ref().inspect(|team| team.barrier(self.phase).leave(&mut self.label));
    }

    pub fn pass_barrier(&mut self) {
        self.team.as_ref().inspect(|team| team.barrier(self.phase).pick_up(&mut self.label));
        events::pick_up(&mut self.label);
        self.phase += 1;
    }

    pub fn leave_at(&mut self, meeting: fn(&Team) -> &Meeting) {
        self.team.as_ref().inspect(|team| meeting(team).leave(&mut self.label));
    }

    pub fn pick_up_at(&mut self, meeting: fn(&Team) -> &Meeting) {
        self.team.as_ref().inspect(|team| meeting(team).pick_up(&mut self.label));
    }
}
