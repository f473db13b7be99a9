//! A sequence of accesses with a label, and what OpenMP keeps for each of its tasks.

use std::sync::Arc;

use rankscope_labels::{Label, Vector};

use super::task::{Offspring, Task};
use super::{Team, spares};
use crate::history::LAST_VERSION;

pub struct Strand {
    pub label: Label,
    holds_spare: bool,
    pub team: Option<Arc<Team>>,
    /// How many of the team's barriers lie behind it.
    pub phase: usize,
    /// What it runs, if it is an explicit task.
    pub task: Option<Arc<Task>>,
    pub offspring: Offspring,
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
    pub fn new(label: Label, holds_spare: bool) -> Self {
        Self {
            label,
            holds_spare,
            team: None,
            phase: 0,
            task: None,
            offspring: Offspring::default(),
            bound: false,
            unwatched: false,
            fenced: None,
            glimpsed: Vector::default(),
        }
    }

    /// With an identifier of its own.
    pub fn apart(past: Vector) -> Self {
        Self::new(Label::apart(spares::take_or_stop(&past), past), true)
    }

    pub fn renew_if_worn_out(&mut self) {
        if self.label.stamp().version >= LAST_VERSION {
            self.label.rename(spares::take_or_stop(self.label.vector()));
            self.holds_spare = true;
        }
    }
}

impl Drop for Strand {
    fn drop(&mut self) {
        if self.holds_spare {
            spares::give_back(self.label.stamp());
        }
    }
}
