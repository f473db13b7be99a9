//! Writes lists of operations to disk. An operation is appended when it is posted and updated when
//! it completes, so a request that stays open for the whole run holds nothing else up.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroU64;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

use super::spill_file::{SpillFile, Spilled};

/// A list keeps between one and two chunks in memory, where most updates land.
const CHUNK_RECORDS: usize = 1024;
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

struct List<T> {
    key: u32,
    spilled: Spilled<T>,
    on_disk: u64,
    tail: Vec<T>,
}

/// A list, and one of its chunks.
type Place = (usize, usize);

/// One rank's lists, by key.
pub struct Spill<'a, T> {
    file: &'a SpillFile,
    indexes: FxHashMap<u32, usize>,
    lists: Vec<List<T>>,
    in_memory: usize,
    /// Records that have changed since they were written, by their place in their chunk.
    patches: BTreeMap<(Place, usize), T>,
    last_read: Option<(Place, Vec<T>)>,
    buffer: Vec<u8>,
    /// Kept for [`Self::finish`], so that the callers in between stay simple.
    error: Option<io::Error>,
}

impl<'a, T: Pod> Spill<'a, T> {
    pub fn new(file: &'a SpillFile) -> Self {
        let (indexes, lists, in_memory, patches, last_read, buffer, error) = Default::default();
        Self { file, indexes, lists, in_memory, patches, last_read, buffer, error }
    }

    #[inline(always)]
    pub fn push(&mut self, key: u32, record: T) -> Ticket {
        let index = match self.indexes.get(&key) {
            Some(&index) => index,
            None => self.add_list(key),
        };
        let list = &mut self.lists[index];
        let ticket = Ticket::new(index, list.on_disk + list.tail.len() as u64);
        list.tail.push(record);
        self.in_memory += 1;
        if list.tail.len() >= 2 * CHUNK_RECORDS {
            self.write_out(index, CHUNK_RECORDS);
        } else if self.in_memory > MAX_RECORDS_IN_MEMORY {
            self.write_all();
        }
        ticket
    }

    #[inline(always)]
    pub fn update(&mut self, ticket: Ticket, change: impl FnOnce(&mut T)) {
        let (list, index) = ticket.parts();
        let list = &mut self.lists[list];
        if let Some(index) = index.checked_sub(list.on_disk) {
            change(&mut list.tail[index as usize]);
        } else if self.error.is_none() {
            self.error = self.patch(ticket).map(change).err();
        }
    }

    /// Returns the lists in the order of their keys.
    pub fn finish(mut self) -> io::Result<Vec<(u32, Spilled<T>)>> {
        self.write_all();
        self.error.take().map_or_else(|| self.apply_patches(), Err)?;
        self.lists.sort_by_key(|list| list.key);
        Ok(self.lists.into_iter().map(|list| (list.key, list.spilled)).collect())
    }

    #[cold]
    fn add_list(&mut self, key: u32) -> usize {
        self.indexes.insert(key, self.lists.len());
        self.lists.push(List { key, spilled: Spilled::default(), on_disk: 0, tail: Vec::new() });
        self.lists.len() - 1
    }

    #[cold]
    fn patch(&mut self, ticket: Ticket) -> io::Result<&mut T> {
        if self.patches.len() >= MAX_RECORDS_IN_MEMORY {
            self.apply_patches()?;
        }
        let (list, index) = ticket.parts();
        let chunks = &self.lists[list].spilled.chunks;
        let number = chunks.partition_point(|chunk| chunk.first <= index) - 1;
        let (place, index) = ((list, number), (index - chunks[number].first) as usize);
        let records = match self.last_read.take() {
            Some((read, records)) if read == place => records,
            _ => self.file.records(&chunks[number])?,
        };
        let stored = self.last_read.insert((place, records)).1[index];
        Ok(self.patches.entry((place, index)).or_insert(stored))
    }

    /// A changed chunk is written anew, since its length changes.
    fn apply_patches(&mut self) -> io::Result<()> {
        self.last_read = None;
        let patches = Vec::from_iter(std::mem::take(&mut self.patches));
        for patches in patches.chunk_by(|a, b| a.0.0 == b.0.0) {
            let (list, number) = patches[0].0.0;
            let chunk = &mut self.lists[list].spilled.chunks[number];
            let mut records = self.file.records(chunk)?;
            patches.iter().for_each(|&((_, index), record)| records[index] = record);
            *chunk = self.file.append(chunk.first, &records, &mut self.buffer)?;
        }
        Ok(())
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
        if records > 0 && self.error.is_none() {
            let written = self.file.append(list.on_disk, &list.tail[..records], &mut self.buffer);
            self.error = written.map(|chunk| list.spilled.chunks.push(chunk)).err();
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
            let file = SpillFile::create_in(&std::env::temp_dir()).unwrap();
            let (mut spill, mut tickets) = (Spill::new(&file), Vec::new());
            let mut expected = BTreeMap::<u32, Vec<[u64; 7]>>::new();
            for (word, kind) in steps {
                if kind < 128 || tickets.is_empty() {
                    let (key, record) = (u32::from(kind % 3), [0, 9, 23, 40, 57, 63, kind % 64].map(|shift| word >> shift));
                    let list = expected.entry(key).or_default();
                    tickets.push((spill.push(key, record), key, list.len()));
                    list.push(record);
                } else {
                    let (ticket, key, index) = tickets[word as usize % tickets.len()];
                    spill.update(ticket, |record| record[3] ^= word);
                    expected.get_mut(&key).unwrap()[index][3] ^= word;
                }
            }
            let read = |(key, spilled): (u32, Spilled<[u64; 7]>)| {
                let mut reader = spilled.reader(&file);
                (key, Vec::from_iter(std::iter::from_fn(|| reader.read().unwrap())))
            };
            prop_assert!(BTreeMap::from_iter(spill.finish().unwrap().into_iter().map(read)) == expected);
        }
    }
}
