//! The process's persistent requests.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::os::{lock, shielded};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct PersistentRequests {
    /// The entry record of the call that made each.
    entries: Mutex<FxHashMap<u64, Vec<u64>>>,
    /// Spares most programs the lock.
    is_used: AtomicBool,
}

impl PersistentRequests {
    #[cold]
    pub fn add(&self, request: u64, entry: &[u64]) {
        self.is_used.store(true, Relaxed);
        shielded(|| drop(lock(&self.entries).insert(request, entry.to_vec())));
    }

    pub fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    pub fn remove(&self, request: u64) {
        if self.is_used() {
            shielded(|| drop(lock(&self.entries).remove(&request)));
        }
    }

    pub fn entry(&self, request: u64) -> Option<Vec<u64>> {
        shielded(|| lock(&self.entries).get(&request).cloned())
    }

    pub fn all(&self) -> FxHashMap<u64, Vec<u64>> {
        shielded(|| lock(&self.entries).clone())
    }
}
