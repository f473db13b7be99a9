//! The memory that MPI holds for operations in progress.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use iset::IntervalMap;
use rankscope_calls::{Detail, FUNCTIONS};
use rustc_hash::FxHashMap;

use super::uses::Use;

pub struct Held {
    pub used: Use,
    /// In ticks.
    pub since: u64,
    /// Of what MPI reads.
    pub checksum: Option<u32>,
    /// With the target.
    pub window: Option<(u32, i32)>,
    pub request: Option<u64>,
}

#[derive(Default)]
pub struct Holdings {
    all: FxHashMap<u64, Held>,
    last_id: u64,
    /// The reads of the process's own memory, and the writes.
    by_address: [IntervalMap<usize, BTreeSet<u64>>; 2],
    by_request: BTreeSet<(u64, u64)>,
    /// Those that are complete with their origin, and the writes at their targets.
    by_window: [BTreeSet<(u32, i32, u64)>; 2],
}

impl Held {
    /// A call that fetches has updated its target once its result is there.
    fn is_remote_write(&self) -> bool {
        let fetches = FUNCTIONS[usize::from(self.used.by.function)].detail == Detail::Fetch;
        self.used.remote.is_some() && self.used.is_write() && !fetches
    }
}

impl Holdings {
    pub fn add(&mut self, held: Held) {
        self.last_id += 1;
        let (id, is_late) = (self.last_id, held.is_remote_write());
        if held.used.remote.is_none() {
            let index = &mut self.by_address[usize::from(held.used.is_write())];
            index.entry(held.used.area.bounds()).or_default().insert(id);
        }
        self.by_request.extend(held.request.filter(|_| !is_late).map(|request| (request, id)));
        self.by_window[usize::from(is_late)]
            .extend(held.window.map(|(window, target)| (window, target, id)));
        self.all.insert(id, held);
    }

    /// One that `new` must not overlap, and the bytes that it does. Its checksum then says nothing.
    pub fn clash(&mut self, new: &Use) -> Option<(&Use, usize)> {
        let indices = &self.by_address[usize::from(!new.is_write())..];
        let near = indices.iter().rev().flat_map(|index| index.values(new.area.bounds())).flatten();
        let mut shared = near.map(|id| (*id, self.all[id].used.area.shared_with(&new.area)));
        let (id, bytes) = shared.find(|&(_, bytes)| bytes > 0)?;
        drop(shared);
        let held = self.all.get_mut(&id)?;
        held.checksum = None;
        Some((&held.used, bytes))
    }

    /// MPI gives one handle to all sends that complete at once, so this may end others early.
    pub fn end_request(&mut self, request: u64) -> Vec<Held> {
        let ids = self.by_request.range((request, 0)..=(request, u64::MAX));
        self.remove(ids.map(|&(_, id)| id).collect())
    }

    pub fn end_window(
        &mut self,
        window: u32,
        targets: RangeInclusive<i32>,
        is_local: bool,
    ) -> Vec<Held> {
        let range = (window, *targets.start(), 0)..=(window, *targets.end(), u64::MAX);
        let lists = &self.by_window[..if is_local { 1 } else { 2 }];
        self.remove(
            lists.iter().flat_map(|list| list.range(range.clone())).map(|&(.., id)| id).collect(),
        )
    }

    fn remove(&mut self, ids: Vec<u64>) -> Vec<Held> {
        let remove = |id| {
            let held = self.all.remove(&id)?;
            let (index, bounds) =
                (&mut self.by_address[usize::from(held.used.is_write())], held.used.area.bounds());
            if index.get_mut(bounds.clone()).is_some_and(|ids| ids.remove(&id) && ids.is_empty()) {
                index.remove(bounds);
            }
            held.request.map(|request| self.by_request.remove(&(request, id)));
            let list = &mut self.by_window[usize::from(held.is_remote_write())];
            held.window.map(|(window, target)| list.remove(&(window, target, id)));
            Some(held)
        };
        ids.into_iter().filter_map(remove).collect()
    }
}
