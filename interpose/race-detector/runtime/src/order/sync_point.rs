use std::sync::Mutex;

use rankscope_labels::{DvLabel, Vector};

use crate::detector::lock;

/// Where some strands leave their pasts, and others pick them all up.
#[derive(Default)]
pub struct SyncPoint(Mutex<Vector>);

impl SyncPoint {
    pub fn leave(&self, label: &mut DvLabel) {
        label.send(&mut lock(&self.0));
    }

    /// For a strand that has ended.
    pub fn leave_last(&self, label: &DvLabel) {
        lock(&self.0).merge(label.vector());
    }

    pub fn pick_up(&self, label: &mut DvLabel) {
        label.receive(&lock(&self.0));
    }

    pub fn add_to(&self, past: &mut Vector) {
        past.merge(&lock(&self.0));
    }
}
