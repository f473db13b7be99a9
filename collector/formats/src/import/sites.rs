//! Numbers call sites, for all ranks at once.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

/// A site is known by some of the file's own numbers.
#[derive(Default)]
pub struct Sites(Mutex<FxHashMap<Vec<u64>, u32>>);

impl Sites {
    /// `seen` spares a reader the lock.
    #[inline]
    pub fn number(&self, key: &[u64], seen: &mut FxHashMap<Vec<u64>, u32>) -> u32 {
        if let Some(&site) = seen.get(key) {
            return site;
        }
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let next = all.len() as u32;
        *seen.entry(key.to_vec()).or_insert(*all.entry(key.to_vec()).or_insert(next))
    }

    /// In the order of their numbers.
    pub fn all(&self) -> Vec<(u32, Vec<u64>)> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all: Vec<_> = all.iter().map(|(key, &site)| (site, key.clone())).collect();
        all.sort_unstable();
        all
    }
}
