//! Which strand a thread is running, and what the strands of one thread have in common.
//!
//! Tasks count as concurrent even if one thread runs them in turn. But they do share that thread's
//! stack, which loses its history between them, and perhaps its private data. So a strand that asks
//! for its thread's number or touches a thread-local variable is *bound*: it is ordered with the
//! thread's other bound strands.

use std::ops::Range;
use std::sync::Arc;

use rankscope_labels::Vector;

use super::{Strand, Task, Team};
use crate::history::{self, Entry};
use crate::{detector, os};

/// More than the detector's frames take, between the runtime's and [`Runner::begin_member`].
const OWN_FRAMES_BYTES: usize = 2048;

pub struct Runner {
    /// The current strand's stamp, as history entries have it; 0 while accesses are not checked.
    pub epoch: u64,
    current: Option<Box<Strand>>,
    /// Each with where the frames of the strand that took its place begin.
    suspended: Vec<(Option<Box<Strand>>, usize)>,
    /// What happened before the thread started.
    origin: Vector,
    /// What its bound strands have done.
    bound_past: Vector,
    thread_locals: Range<usize>,
    pub stack: Range<usize>,
    /// The stack below this has no history.
    deepest: usize,
}

impl Runner {
    pub fn new(origin: Vector) -> Self {
        Self {
            epoch: 0,
            current: None,
            suspended: Vec::new(),
            origin,
            bound_past: Vector::default(),
            thread_locals: os::own_thread_locals(),
            stack: os::own_stack(),
            deepest: os::stack_pointer(),
        }
    }

    /// A thread's own strand starts only when it is needed, which for most helper threads is never.
    pub fn strand(&mut self) -> &mut Strand {
        self.current.get_or_insert_with(|| Box::new(Strand::apart(self.origin.clone())))
    }

    /// Follows every change to the label.
    pub fn refresh(&mut self) {
        self.epoch = self.current.as_mut().filter(|strand| !strand.unwatched).map_or(0, |strand| {
            strand.renew_if_worn_out();
            Entry::epoch_of(strand.label.stamp())
        });
    }

    #[inline(always)]
    pub fn note_stack_use(&mut self) {
        self.deepest = self.deepest.min(os::stack_pointer());
    }

    /// `None` if the access needs [`Self::prepare_access`].
    #[inline(always)]
    pub fn past_if_ready(&self, address: usize) -> Option<&Vector> {
        let strand = self.current.as_ref().filter(|_| self.epoch != 0)?;
        (strand.bound || !self.thread_locals.contains(&address)).then(|| strand.label.vector())
    }

    /// The epoch for an access, if it is to be checked.
    pub fn prepare_access(&mut self, address: usize) -> Option<u64> {
        self.strand();
        if self.thread_locals.contains(&address) {
            self.bind();
        }
        self.refresh();
        Some(self.epoch).filter(|&epoch| epoch != 0 && detector::is_running())
    }

    pub fn bind(&mut self) {
        if let Some(strand) = self.current.as_mut().filter(|strand| !strand.bound) {
            strand.bound = true;
            strand.label.receive(&self.bound_past);
        }
    }

    pub fn begin_member(&mut self, team: Arc<Team>, index: u32, size: u32) {
        let mut member = match team.origin.child(index, size) {
            Some(label) => Strand::new(label, false),
            None => Strand::apart(team.origin.vector().clone()),
        };
        member.context.team = Some(team);
        member.context.may_defer = size != 1;
        // A worker has no frame of the program's yet, and the first member follows its parent.
        let frames = if index == 0 { 0 } else { os::stack_pointer() + OWN_FRAMES_BYTES };
        self.enter(Box::new(member), frames);
    }

    pub fn end_member(&mut self) {
        if self.current.as_ref().is_some_and(|strand| strand.context.team.is_some())
            && let Some(member) = self.leave()
            && let Some(team) = &member.context.team
        {
            team.barrier(member.context.phase).leave_last(&member.label);
        }
    }

    /// Its body's frames will lie below `frames`.
    pub fn begin_task(&mut self, task: Arc<Task>, frames: usize) {
        let mut past = task.past();
        // The undeferred tasks of a loop follow each other.
        if let Some(parent) = self.current.as_mut().filter(|_| task.undeferred) {
            parent.label.send(&mut past);
        }
        let mut strand = Box::new(Strand::apart(past));
        strand.context = task.context();
        self.enter(strand, frames);
    }

    pub fn end_task(&mut self) {
        let Some(strand) = self.leave() else { return };
        let Some(task) = &strand.context.task else { return };
        task.complete(&strand.label);
        if let Some(parent) = self.current.as_mut().filter(|_| task.undeferred) {
            parent.label.receive(strand.label.vector());
        }
    }

    /// Suspends the current strand until the matching [`Self::leave`].
    ///
    /// The stack below `frames` will be the new strand's. It may be 0 if the two are ordered.
    pub fn enter(&mut self, strand: Box<Strand>, frames: usize) {
        if let Some(old) = self.current.as_mut().filter(|old| old.bound) {
            old.label.send(&mut self.bound_past);
        }
        let old = self.switch_to(Some(strand), frames);
        self.suspended.push((old, frames));
    }

    pub fn leave(&mut self) -> Option<Box<Strand>> {
        let (resumed, frames) = self.suspended.pop()?;
        if let Some(old) = self.current.as_ref().filter(|old| old.bound) {
            self.bound_past.merge(old.label.vector());
        }
        self.switch_to(resumed, frames)
    }

    fn switch_to(&mut self, mut strand: Option<Box<Strand>>, frames: usize) -> Option<Box<Strand>> {
        // A coroutine or a signal handler may run on another stack.
        let here = os::stack_pointer();
        if self.stack.contains(&here) && self.stack.contains(&self.deepest) {
            history::forget(self.deepest..frames.clamp(here, self.stack.end));
        }
        self.deepest = here;
        if let Some(new) = strand.as_mut().filter(|new| new.bound) {
            new.label.receive(&self.bound_past);
        }
        std::mem::replace(&mut self.current, strand)
    }

    /// The past of a thread that ends.
    pub fn finish(&mut self) -> Vector {
        let last = self.current.take();
        last.map_or_else(|| self.origin.clone(), |strand| strand.label.vector().clone())
    }
}
