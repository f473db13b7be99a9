//! Writes lists of operations to disk. An operation is appended when it is posted and updated when
//! it completes, so a request that stays open for the whole run holds nothing else up.

use std::collections::BTreeMap;
use std::io;
use std::mem::take;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::patch::Patch;
use super::spill_file::{SpillFile, Spilled};

const CHUNK_RECORDS: usize = 512;
/// A list keeps its last records in memory, where updates are quick. It keeps more whenever one comes too late.
const KEPT_RECORDS: RangeInclusive<usize> = 32..=4 * CHUNK_RECORDS;
/// For a rank that sends to very many others, or has very many requests open.
const MAX_RECORDS_IN_MEMORY: usize = if cfg!(test) { 3000 } else { 1 << 19 };

/// A list and a place in it, in one word, since every open request holds one.
#[derive(Clone, Copy)]
pub struct Ticket(NonZeroU64);

impl Ticket {
    /// The rest is enough for the most ranks.
    const INDEX_BITS: u32 = 39;

    #[inline(always)]
    fn new(list: usize, index: u64) -> Self {
        Self(NonZeroU64::MIN.saturating_add((list as u64) << Self::INDEX_BITS | index))
    }

    #[inline(always)]
    fn parts(self) -> (usize, u64) {
        let word = self.0.get() - 1;
        ((word >> Self::INDEX_BITS) as usize, word & ((1 << Self::INDEX_BITS) - 1))
    }
}

#[derive(Clone)]
struct List<T> {
    key: u32,
    /// Of this stretch.
    spilled: Spilled<T>,
    on_disk: u64,
    tail: Vec<T>,
    kept: usize,
}

/// One rank's lists, by key. They are written in stretches, and a clone from between two can write the next.
#[derive(Clone)]
pub struct Spill<T> {
    /// Without one, the records are only counted.
    file: Option<Arc<SpillFile>>,
    indexes: FxHashMap<u32, usize>,
    lists: Vec<List<T>>,
    in_memory: usize,
    /// For records that have been written, by list and place.
    patches: BTreeMap<(usize, u64), Patch>,
    buffer: Vec<u8>,
    /// Kept for [`Self::end_stretch`], so that the callers in between stay simple.
    error: Option<Arc<io::Error>>,
}

impl<T> Default for Spill<T> {
    fn default() -> Self {
        let (file, indexes, lists, in_memory, patches, buffer, error) = Default::default();
        Self { file, indexes, lists, in_memory, patches, buffer, error }
    }
}

impl<T: Pod> Spill<T> {
    pub fn begin_stretch(&mut self, file: Option<&Arc<SpillFile>>) {
        self.file = file.cloned();
    }

    #[inline(always)]
    pub fn push(&mut self, key: u32, record: impl FnOnce() -> T) -> Ticket {
        let index = match self.indexes.get(&key) {
            Some(&index) => index,
            None => self.add_list(key),
        };
        let list = &mut self.lists[index];
        let ticket = Ticket::new(index, list.on_disk + list.tail.len() as u64);
        if self.file.is_none() {
            list.on_disk += 1;
            return ticket;
        }
        list.tail.push(record());
        self.in_memory += 1;
        if list.tail.len() >= CHUNK_RECORDS + list.kept {
            self.write_out(index, CHUNK_RECORDS);
        } else if self.in_memory > MAX_RECORDS_IN_MEMORY {
            self.write_all();
        }
        ticket
    }

    /// `change` only sets fields and flags; see [`Patch`].
    #[inline(always)]
    pub fn update(&mut self, ticket: Ticket, change: impl Fn(&mut T)) {
        let (list, index) = ticket.parts();
        let list = &mut self.lists[list];
        if let Some(index) = index.checked_sub(list.on_disk) {
            change(&mut list.tail[index as usize]);
        } else if self.file.is_some() {
            self.patch(ticket).add(change);
        }
    }

    /// Returns what it has added to each list.
    pub fn end_stretch(&mut self) -> io::Result<BTreeMap<u32, Spilled<T>>> {
        self.write_all();
        self.apply_patches();
        (self.file, self.buffer) = (None, Vec::new());
        match self.error.take() {
            Some(cause) => Err(io::Error::new(cause.kind(), cause)),
            None => {
                Ok(self.lists.iter_mut().map(|list| (list.key, take(&mut list.spilled))).collect())
            }
        }
    }

    #[cold]
    fn add_list(&mut self, key: u32) -> usize {
        self.indexes.insert(key, self.lists.len());
        let (spilled, tail) = Default::default();
        self.lists.push(List { key, spilled, on_disk: 0, tail, kept: *KEPT_RECORDS.start() });
        self.lists.len() - 1
    }

    #[cold]
    fn patch(&mut self, ticket: Ticket) -> &mut Patch {
        if self.patches.len() >= MAX_RECORDS_IN_MEMORY / 2 {
            self.apply_patches();
        }
        let list = &mut self.lists[ticket.parts().0];
        list.kept = (2 * list.kept).min(*KEPT_RECORDS.end());
        self.patches.entry(ticket.parts()).or_default()
    }

    /// A changed chunk is written anew, since its length changes.
    fn apply_patches(&mut self) {
        let mut patches = take(&mut self.patches).into_iter().peekable();
        let Some(file) = self.file.as_ref().filter(|_| self.error.is_none()) else { return };
        while let Some(((list, place), patch)) = patches.next() {
            let Spilled { chunks, patches: for_earlier, .. } = &mut self.lists[list].spilled;
            let begun = chunks.partition_point(|chunk| chunk.first <= place);
            let Some(chunk) = chunks[..begun].last_mut() else {
                for_earlier.push((place, patch));
                continue;
            };
            let rewritten = file.records::<T>(*chunk).and_then(|mut records| {
                let end = (list, chunk.first + records.len() as u64);
                let others = std::iter::from_fn(|| patches.next_if(|(next, _)| *next < end));
                for ((_, place), patch) in [((list, place), patch)].into_iter().chain(others) {
                    patch.apply(&mut records[(place - chunk.first) as usize]);
                }
                file.append(chunk.first, &records, &mut self.buffer)
            });
            match rewritten {
                Ok(rewritten) => *chunk = rewritten,
                Err(cause) => return self.error = Some(cause.into()),
            }
        }
    }

    #[cold]
    fn write_all(&mut self) {
        for index in 0..self.lists.len() {
            self.write_out(index, self.lists[index].tail.len());
            self.lists[index].tail.shrink_to_fit();
        }
    }

    #[inline(never)]
    fn write_out(&mut self, index: usize, records: usize) {
        let list = &mut self.lists[index];
        if let Some(file) = self.file.as_ref().filter(|_| records > 0 && self.error.is_none()) {
            let written = file.append(list.on_disk, &list.tail[..records], &mut self.buffer);
            self.error = written.map(|chunk| list.spilled.chunks.push(chunk)).err().map(Arc::new);
        }
        list.tail.drain(..records);
        list.on_disk += records as u64;
        self.in_memory -= records;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn lists_read_back_with_their_updates(steps in prop::collection::vec(any::<(u64, u8)>(), 0..20_000)) {
            let file = Arc::new(SpillFile::create_in(&std::env::temp_dir()).unwrap());
            let (mut counting, mut tickets) = (Spill::default(), Vec::new());
            let mut expected = BTreeMap::<u32, Vec<[u64; 7]>>::new();
            let mut lists = BTreeMap::<u32, Spilled<[u64; 7]>>::new();
            for stretch in steps.chunks(7000) {
                let mut spill = counting.clone();
                spill.begin_stretch(Some(&file));
                for &(word, kind) in stretch {
                    if kind < 128 || tickets.is_empty() {
                        let (key, record) = (u32::from(kind % 3), [0, 9, 23, 40, 57, 63, kind % 64].map(|shift| word >> shift));
                        let list = expected.entry(key).or_default();
                        spill.push(key, || record);
                        tickets.push((counting.push(key, || record), key, list.len()));
                        list.push(record);
                    } else {
                        let (ticket, key, index) = tickets[word as usize % tickets.len()];
                        let change = |record: &mut [u64; 7]| (record[1], record[3]) = (word, record[3] | word & 0x1111);
                        spill.update(ticket, change);
                        change(&mut expected.get_mut(&key).unwrap()[index]);
                    }
                }
                spill.end_stretch().unwrap().into_iter().for_each(|(key, more)| lists.entry(key).or_default().append(more));
            }
            for (key, records) in expected {
                for from in [0, records.len() / 3, records.len()] {
                    let mut reader = lists[&key].reader(&file, from as u64);
                    prop_assert!(std::iter::from_fn(|| reader.read().unwrap()).eq(records[from..].iter().copied()));
                }
            }
        }
    }
}
