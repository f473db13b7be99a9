//! What orders accesses, in terms of labels and apart from any runtime's interface.
//!
//! A [`Strand`] is a sequence of accesses with a label: a thread, a member of a [`Team`], or a
//! [`Task`]. Each thread's [`Runner`] knows which strand it is running.

pub mod events;
pub mod objects;
mod runner;
pub mod spares;
mod strand;
mod task;
mod team;

use std::sync::Mutex;

use rankscope_labels::{Label, Vector};
pub use runner::Runner;
pub use strand::Strand;
pub use task::Task;
pub use team::Team;

use crate::detector::lock;

/// Where some strands leave their pasts, and others pick them all up.
#[derive(Default)]
pub struct Meeting(Mutex<Vector>);

impl Meeting {
    pub fn leave(&self, label: &mut Label) {
        label.send(&mut lock(&self.0));
    }

    /// For a strand that has ended.
    pub fn leave_last(&self, label: &Label) {
        lock(&self.0).merge(label.vector());
    }

    pub fn pick_up(&self, label: &mut Label) {
        label.receive(&lock(&self.0));
    }

    pub fn add_to(&self, past: &mut Vector) {
        past.merge(&lock(&self.0));
    }
}
