//! Numbers call sites, for all ranks at once. A site's key is some of the file's own numbers.

use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Sites(Mutex<FxHashMap<Vec<u64>, u32>>);

impl Sites {
    /// In the order of their numbers.
    pub fn all(&self) -> Vec<(u32, Vec<u64>)> {
        let all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut all: Vec<_> = all.iter().map(|(key, &site)| (site, key.clone())).collect();
        all.sort_unstable();
        all
    }
}

/// Those that one reader has seen, which spares it the lock.
pub struct SeenSites<'a>(pub &'a Sites, pub FxHashMap<Vec<u64>, u32>);

impl SeenSites<'_> {
    #[inline]
    pub fn number(&mut self, key: &[u64]) -> u32 {
        let Self(Sites(all), seen) = self;
        if let Some(&site) = seen.get(key) {
            return site;
        }
        let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
        let next = all.len() as u32;
        *seen.entry(key.to_vec()).or_insert(*all.entry(key.to_vec()).or_insert(next))
    }
}
