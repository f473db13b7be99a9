//! A parallel region: its fork, its barriers and its join.

use std::sync::Arc;

use rankscope_labels::DvLabel;

use super::{SyncPoint, events};

pub struct Team {
    /// The parent's label at the fork.
    pub origin: DvLabel,
    /// Barriers use these in turn: no member can reach the next but one before all have left.
    barriers: [SyncPoint; 2],
    /// For `ordered`, in both its forms.
    pub ordered: SyncPoint,
    pub copyprivate: SyncPoint,
}

impl Team {
    pub fn fork(parent: &DvLabel) -> Arc<Self> {
        Arc::new(Self {
            origin: parent.clone(),
            barriers: Default::default(),
            ordered: SyncPoint::default(),
            copyprivate: SyncPoint::default(),
        })
    }

    pub fn barrier(&self, phase: usize) -> &SyncPoint {
        &self.barriers[phase % 2]
    }

    pub fn join(&self, parent: &mut DvLabel) {
        self.barriers.iter().for_each(|barrier| barrier.pick_up(parent));
        events::pick_up(parent);
    }
}
