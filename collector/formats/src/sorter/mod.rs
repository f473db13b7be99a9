//! Sorts records that do not fit in memory, in groups that are read one by one. The sort is stable.

mod batch;
mod words;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use rankscope_trace::TraceError;
use rustc_hash::FxHashMap;

pub use self::batch::{Batch, Key};
pub use self::words::Words;

const READ_BYTES: usize = 64 << 10;
/// A record on disk begins with the step from the last key's first half, the second half, and its length.
const LONGEST_HEAD: usize = 27;

/// One batch's records of one group, on disk.
#[derive(Clone, Copy)]
struct Run {
    first: Key,
    /// Decides between equal keys.
    order: u64,
    offset: u64,
    length: u32,
}

pub struct Sorter {
    dir: PathBuf,
    file: File,
    length: AtomicU64,
    runs: Mutex<FxHashMap<u32, Vec<Run>>>,
}

impl Sorter {
    /// Its file has no name, and is gone when it is dropped.
    pub fn create_in(dir: &Path) -> Result<Self, TraceError> {
        let file = tempfile::tempfile_in(dir).map_err(|cause| TraceError::write(dir, cause))?;
        Ok(Self { dir: dir.to_owned(), file, length: 0.into(), runs: Mutex::default() })
    }

    /// Empties the batch. Its records come after the equal ones of earlier batches.
    pub fn add(&self, batch: &mut Batch) -> Result<(), TraceError> {
        self.add_in_order(batch, self.length.load(Relaxed))
    }

    pub fn add_if_full(&self, batch: &mut Batch) -> Result<(), TraceError> {
        if batch.is_full() { self.add(batch) } else { Ok(()) }
    }

    /// For batches that are made in parallel.
    pub fn add_in_order(&self, batch: &mut Batch, order: u64) -> Result<(), TraceError> {
        batch.sort();
        let (output, mut runs) = (&mut batch.output, Vec::new());
        for records in batch.records.chunk_by(|a, b| a.group == b.group) {
            let (start, first, mut last) = (output.len(), records[0].key, records[0].key.0);
            for &batch::Record { key, from, to, .. } in records {
                let step = key.0.wrapping_sub(std::mem::replace(&mut last, key.0));
                for word in [step, key.1, (to - from).into()] {
                    words::put(word.cast_unsigned(), output);
                }
                output.extend_from_slice(&batch.bytes[from as usize..to as usize]);
            }
            let length = (output.len() - start) as u32;
            runs.push((records[0].group, Run { first, order, offset: start as u64, length }));
        }
        let base = self.length.fetch_add(output.len() as u64, Relaxed);
        let written = self.file.write_all_at(output, base);
        written.map_err(|cause| TraceError::write(&self.dir, cause))?;
        let mut all = self.runs.lock().unwrap_or_else(PoisonError::into_inner);
        for (group, run) in runs {
            all.entry(group).or_default().push(Run { offset: base + run.offset, ..run });
        }
        batch.records.clear();
        batch.bytes.clear();
        output.clear();
        Ok(())
    }

    pub fn read(&self, group: u32) -> Sorted<'_> {
        let runs = self.runs.lock().unwrap_or_else(PoisonError::into_inner).get(&group).cloned();
        let mut unopened = runs.unwrap_or_default();
        unopened.sort_by_key(|run| Reverse((run.first, run.order)));
        let (cursors, heads) = Default::default();
        Sorted { sorter: self, unopened, cursors, heads, current: None }
    }
}

#[derive(Default)]
struct Cursor {
    /// Ends with padding.
    buffer: Vec<u8>,
    filled: usize,
    /// Its record, in the buffer.
    from: usize,
    to: usize,
    last: i64,
    /// What is left on disk.
    offset: u64,
    left: usize,
}

impl Cursor {
    /// So many bytes after its record, or all that are left.
    #[inline]
    fn ensure(&mut self, bytes: usize, sorter: &Sorter) -> Result<(), TraceError> {
        if self.filled - self.to >= bytes || self.left == 0 {
            return Ok(());
        }
        let (kept, more) = (self.filled - self.to, self.left.min(bytes.max(READ_BYTES)));
        self.buffer.copy_within(self.to..self.filled, 0);
        self.buffer.resize(kept + more + Words::PADDING, 0);
        let read = sorter.file.read_exact_at(&mut self.buffer[kept..kept + more], self.offset);
        (self.to, self.filled, self.offset, self.left) =
            (0, kept + more, self.offset + more as u64, self.left - more);
        read.map_err(|cause| TraceError::read(&sorter.dir, cause))
    }

    /// Loads the next record, and returns its key.
    #[inline(always)]
    fn load(&mut self, sorter: &Sorter) -> Result<Option<Key>, TraceError> {
        self.ensure(LONGEST_HEAD, sorter)?;
        if self.to == self.filled {
            *self = Self::default();
            return Ok(None);
        }
        let mut head = Words { bytes: &self.buffer, at: self.to, end: self.filled };
        let [step, second, length] = head.take();
        (self.to, self.last) = (head.at, self.last.wrapping_add(step.cast_signed()));
        self.ensure(length as usize, sorter)?;
        (self.from, self.to) = (self.to, self.to + length as usize);
        Ok(Some((self.last, second.cast_signed())))
    }
}

/// A key, its run's order, and its cursor.
type Head = (Key, u64, usize);

pub struct Sorted<'a> {
    sorter: &'a Sorter,
    /// The next one last. A run is opened when its turn comes, so sorted input needs few at once.
    unopened: Vec<Run>,
    cursors: Vec<Cursor>,
    heads: BinaryHeap<Reverse<Head>>,
    /// The record that was returned last.
    current: Option<Head>,
}

impl Sorted<'_> {
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(Key, Words<'_>)>, TraceError> {
        let mut least = None;
        if let Some((_, order, number)) = self.current {
            let cursor = &mut self.cursors[number];
            least = cursor.load(self.sorter)?.map(|key| (key, order, number));
        }
        if let Some(&Reverse(head)) = self.heads.peek()
            && least.is_none_or(|least| head < least)
        {
            self.heads.pop();
            self.heads.extend(least.replace(head).map(Reverse));
        }
        let is_due = |run: &mut Run| {
            least.is_none_or(|(key, order, _)| (run.first, run.order) < (key, order))
        };
        if let Some(Run { first, order, offset, length }) = self.unopened.pop_if(is_due) {
            let mut cursor =
                Cursor { last: first.0, offset, left: length as usize, ..Cursor::default() };
            cursor.load(self.sorter)?;
            self.heads.extend(least.replace((first, order, self.cursors.len())).map(Reverse));
            self.cursors.push(cursor);
        }
        self.current = least;
        Ok(least.map(|(key, _, number)| {
            let cursor = &self.cursors[number];
            (key, Words { bytes: &cursor.buffer, at: cursor.from, end: cursor.to })
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort_in_memory() {
        let (sorter, mut batch) =
            (Sorter::create_in(&std::env::temp_dir()).unwrap(), Batch::default());
        let mut all: Vec<_> = (0..60_000_u64)
            .map(|at| ((at % 3) as u32, (at * 7919 % 1009) as i64, at.rotate_left(at as u32)))
            .collect();
        for (index, &(group, key, number)) in all.iter().enumerate() {
            batch.push_words(group, (key, 0), &[number]);
            if index % 13_000 == 0 {
                sorter.add(&mut batch).unwrap();
            }
        }
        sorter.add(&mut batch).unwrap();
        let mut read = Vec::new();
        for group in 0..4 {
            let mut sorted = sorter.read(group);
            while let Some((key, mut words)) = sorted.next().unwrap() {
                read.push((group, key.0, words.word()));
            }
        }
        all.sort_by_key(|&(group, key, _)| (group, key));
        assert!(read == all);
    }
}
