//! Per-thread caches that spare the hot path every lock and every call into MPI.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use rankscope_guest::os::shielded;
use rustc_hash::FxHashMap;

/// Advanced whenever a key may have changed its meaning, which empties the caches that follow it.
pub struct Epoch(AtomicU64);

/// Advances with every other epoch, and when recording pauses, resumes or ends.
pub static ANY_CHANGE: Epoch = Epoch::new();

/// Handles are reused after they are freed, and so are the addresses of a library that is closed.
pub static DATATYPES: Epoch = Epoch::new();
/// Communicators, windows and files.
pub static OBJECTS: Epoch = Epoch::new();
pub static CODE: Epoch = Epoch::new();

impl Epoch {
    const fn new() -> Self {
        Self(AtomicU64::new(1))
    }

    pub fn advance(&self) {
        self.0.fetch_add(1, Release);
        ANY_CHANGE.0.fetch_add(1, Release);
    }

    #[inline(always)]
    pub fn now(&self) -> u64 {
        self.0.load(Acquire)
    }
}

const RECENT_BITS: u32 = 6;
/// Bounds the memory of a thread that meets ever new keys.
const MAX_KEYS: usize = 1 << 12;

pub struct Cache<V> {
    recent: [(usize, u64, V); 1 << RECENT_BITS],
    all: FxHashMap<usize, V>,
    epoch: u64,
}

impl<V: Copy + Default> Default for Cache<V> {
    fn default() -> Self {
        Self { recent: [(0, 0, V::default()); _], all: FxHashMap::default(), epoch: 0 }
    }
}

impl<V: Copy> Cache<V> {
    /// `find` runs [`shielded`].
    #[inline(always)]
    pub fn get(&mut self, key: usize, epoch: &Epoch, find: impl FnOnce() -> V) -> V {
        let epoch = epoch.now();
        let index = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - RECENT_BITS);
        let recent = &self.recent[index];
        let is_hit = recent.0 == key && recent.1 == epoch;
        if is_hit { recent.2 } else { self.miss(key, epoch, index, find) }
    }

    /// What [`Self::get`] would return without finding it.
    pub fn known(&self, key: usize, epoch: &Epoch) -> Option<V> {
        self.all.get(&key).copied().filter(|_| self.epoch == epoch.now())
    }

    #[cold]
    #[inline(never)]
    fn miss(&mut self, key: usize, epoch: u64, index: usize, find: impl FnOnce() -> V) -> V {
        if self.epoch != epoch || self.all.len() >= MAX_KEYS {
            self.all.clear();
            self.epoch = epoch;
        }
        let known = self.all.get(&key).copied();
        let value = known.unwrap_or_else(|| shielded(|| *self.all.entry(key).or_insert_with(find)));
        self.recent[index] = (key, epoch, value);
        value
    }
}
