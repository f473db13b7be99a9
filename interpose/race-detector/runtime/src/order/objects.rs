//! The pasts that were left at locks and atomic variables, by their address.

use std::collections::HashMap;
use std::sync::Mutex;

use rankscope_labels::Vector;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::detector::lock;

/// A prime, so that every stride spreads over all of them.
const SHARDS: usize = 251;

static OBJECTS: [Mutex<FxHashMap<usize, Vector>>; SHARDS] =
    [const { Mutex::new(HashMap::with_hasher(FxBuildHasher)) }; SHARDS];

pub fn with<T>(address: usize, work: impl FnOnce(&mut Vector) -> T) -> T {
    work(lock(&OBJECTS[address % SHARDS]).entry(address).or_default())
}

pub fn if_known<T>(address: usize, work: impl FnOnce(&Vector) -> T) -> Option<T> {
    lock(&OBJECTS[address % SHARDS]).get(&address).map(work)
}

pub fn remove(address: usize) {
    lock(&OBJECTS[address % SHARDS]).remove(&address);
}
