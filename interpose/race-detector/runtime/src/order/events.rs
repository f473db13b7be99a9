//! Detached tasks, which also wait for an event. Nothing tells which task an event belongs to, so
//! whoever waits for any task comes after all events that were fulfilled by then.

use std::sync::OnceLock;

use rankscope_labels::{DvLabel, Vector};

use super::SyncPoint;

static FULFILLED: OnceLock<SyncPoint> = OnceLock::new();

pub fn fulfil(label: &mut DvLabel) {
    FULFILLED.get_or_init(SyncPoint::default).leave(label);
}

pub fn pick_up(label: &mut DvLabel) {
    FULFILLED.get().inspect(|events| events.pick_up(label));
}

pub fn add_to(past: &mut Vector) {
    FULFILLED.get().inspect(|events| events.add_to(past));
}
