//! Lists of operations on disk. An operation is appended when it is posted and updated when it
//! completes, so a request that stays open for the whole run holds nothing else up.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use rustc_hash::FxHashMap;

/// A list keeps between one and two chunks in memory, where most updates land.
const CHUNK_RECORDS: usize = 1024;
/// For a rank that sends to very many others.
const MAX_RECORDS_IN_MEMORY: usize = 1 << 19;

/// Shared by all ranks, and gone when it is closed.
pub struct SpillFile {
    file: File,
    length: AtomicU64,
}

impl SpillFile {
    pub fn create_in(dir: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(dir)?, length: 0.into() })
    }
}

#[derive(Clone, Copy)]
struct Chunk {
    offset: u64,
    first: u64,
    records: usize,
}

/// A list that is wholly on disk.
pub struct Run<T> {
    chunks: Vec<Chunk>,
    record: PhantomData<T>,
}

impl<T> Default for Run<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), record: PhantomData }
    }
}

impl<T: Pod> Run<T> {
    pub fn reader<'a>(&'a self, file: &'a SpillFile) -> Reader<'a, T> {
        Reader { file, chunks: self.chunks.iter(), loaded: Vec::new(), taken: 0 }
    }
}

pub struct Reader<'a, T> {
    file: &'a SpillFile,
    chunks: std::slice::Iter<'a, Chunk>,
    loaded: Vec<T>,
    taken: usize,
}

impl<T: Pod> Reader<'_, T> {
    #[inline]
    pub fn read(&mut self) -> io::Result<Option<T>> {
        if self.taken == self.loaded.len() {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            self.loaded.resize(chunk.records, T::zeroed());
            self.file
                .file
                .read_exact_at(bytemuck::cast_slice_mut(&mut self.loaded), chunk.offset)?;
            self.taken = 0;
        }
        self.taken += 1;
        Ok(Some(self.loaded[self.taken - 1]))
    }
}

#[derive(Clone, Copy)]
pub struct Ticket {
    list: usize,
    index: u64,
}

struct List<T> {
    key: u32,
    run: Run<T>,
    on_disk: u64,
    tail: Vec<T>,
}

/// One rank's lists, by key.
pub struct Spill<'a, T> {
    file: &'a SpillFile,
    indexes: FxHashMap<u32, usize>,
    lists: Vec<List<T>>,
    in_memory: usize,
    /// Kept for [`Self::finish`], so that the callers in between stay simple.
    error: Option<io::Error>,
}

impl<'a, T: Pod> Spill<'a, T> {
    pub fn new(file: &'a SpillFile) -> Self {
        Self { file, indexes: FxHashMap::default(), lists: Vec::new(), in_memory: 0, error: None }
    }

    #[inline]
    pub fn push(&mut self, key: u32, record: T) -> Ticket {
        let index = *self.indexes.entry(key).or_insert_with(|| {
            self.lists.push(List { key, run: Run::default(), on_disk: 0, tail: Vec::new() });
            self.lists.len() - 1
        });
        let list = &mut self.lists[index];
        let ticket = Ticket { list: index, index: list.on_disk + list.tail.len() as u64 };
        list.tail.push(record);
        self.in_memory += 1;
        if list.tail.len() >= 2 * CHUNK_RECORDS {
            self.write_out(index, CHUNK_RECORDS);
        } else if self.in_memory > MAX_RECORDS_IN_MEMORY {
            self.write_all();
        }
        ticket
    }

    #[inline]
    pub fn update(&mut self, ticket: Ticket, change: impl FnOnce(&mut T)) {
        let list = &mut self.lists[ticket.list];
        if let Some(index) = ticket.index.checked_sub(list.on_disk) {
            return change(&mut list.tail[index as usize]);
        }
        let chunk = list.run.chunks
            [list.run.chunks.partition_point(|chunk| chunk.first <= ticket.index) - 1];
        let (offset, mut record) =
            (chunk.offset + (ticket.index - chunk.first) * size_of::<T>() as u64, T::zeroed());
        let updated =
            self.file.file.read_exact_at(bytemuck::bytes_of_mut(&mut record), offset).and_then(
                |()| {
                    change(&mut record);
                    self.file.file.write_all_at(bytemuck::bytes_of(&record), offset)
                },
            );
        self.error = self.error.take().or(updated.err());
    }

    /// Returns the lists in the order of their keys.
    pub fn finish(mut self) -> io::Result<Vec<(u32, Run<T>)>> {
        self.write_all();
        self.lists.sort_by_key(|list| list.key);
        self.error
            .map_or(Ok(self.lists.into_iter().map(|list| (list.key, list.run)).collect()), Err)
    }

    fn write_all(&mut self) {
        for index in 0..self.lists.len() {
            self.write_out(index, self.lists[index].tail.len());
            self.lists[index].tail.shrink_to_fit();
        }
    }

    fn write_out(&mut self, index: usize, records: usize) {
        if records == 0 {
            return;
        }
        let list = &mut self.lists[index];
        let bytes: &[u8] = bytemuck::cast_slice(&list.tail[..records]);
        let offset = self.file.length.fetch_add(bytes.len() as u64, Relaxed);
        self.error = self.error.take().or_else(|| self.file.file.write_all_at(bytes, offset).err());
        list.run.chunks.push(Chunk { offset, first: list.on_disk, records });
        list.tail.drain(..records);
        list.on_disk += records as u64;
        self.in_memory -= records;
    }
}
