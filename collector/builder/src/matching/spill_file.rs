//! The file that holds spilled lists, and the reading of one list from it.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

use super::codec::{self, PADDING};
use super::patch::Patch;

/// Several ranks may write to it at once.
pub struct SpillFile {
    path: PathBuf,
    file: OnceLock<File>,
    length: AtomicU64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Chunk {
    offset: u64,
    bytes: u32,
    checksum: u32,
    /// The place of its first record in the list.
    pub first: u64,
    pub records: u32,
}

impl Chunk {
    fn end(&self) -> u64 {
        self.first + u64::from(self.records)
    }
}

impl SpillFile {
    /// One that is gone when it is closed.
    pub fn create_in(dir: &Path) -> io::Result<Self> {
        Ok(Self { file: tempfile::tempfile_in(dir)?.into(), ..Self::at(dir.to_owned()) })
    }

    pub fn create(path: PathBuf) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(true).open(&path)?;
        Ok(Self { file: file.into(), ..Self::at(path) })
    }

    /// One that is finished. It is opened at the first read.
    pub fn at(path: PathBuf) -> Self {
        Self { path, file: OnceLock::new(), length: 0.into() }
    }

    fn file(&self) -> io::Result<&File> {
        match self.file.get() {
            Some(file) => Ok(file),
            None => File::open(&self.path).map(|file| self.file.get_or_init(|| file)),
        }
    }

    pub(super) fn append<T: Pod>(
        &self,
        first: u64,
        records: &[T],
        buffer: &mut Vec<u8>,
    ) -> io::Result<Chunk> {
        let bytes = codec::encode(records, buffer);
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        self.file()?.write_all_at(bytes, offset)?;
        let checksum = crc32fast::hash(bytes);
        let records = records.len() as u32;
        Ok(Chunk { offset, bytes: bytes.len() as u32, checksum, first, records })
    }

    #[inline(never)]
    fn load(&self, chunk: &Chunk, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.resize(chunk.bytes as usize + PADDING, 0);
        let bytes = &mut buffer[..chunk.bytes as usize];
        self.file()?.read_exact_at(bytes, chunk.offset)?;
        match crc32fast::hash(bytes) == chunk.checksum {
            true => Ok(()),
            false => Err(io::Error::other("a temporary file came back changed")),
        }
    }

    pub(super) fn records<T: Pod>(&self, chunk: Chunk) -> io::Result<Vec<T>> {
        let list = Spilled { chunks: vec![chunk], ..Spilled::default() };
        let mut reader = list.reader(self, chunk.first);
        std::iter::from_fn(|| reader.read().transpose()).collect()
    }

    pub fn bytes(&self) -> u64 {
        self.length.load(Relaxed)
    }
}

/// A list that is wholly on disk, or a stretch of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Spilled<T> {
    pub(super) chunks: Vec<Chunk>,
    /// What a stretch has changed in the records of earlier ones, by their places.
    pub(super) patches: Vec<(u64, Patch)>,
    record: PhantomData<T>,
}

impl<T> Default for Spilled<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), patches: Vec::new(), record: PhantomData }
    }
}

impl<T: Pod> Spilled<T> {
    pub fn records(&self) -> u64 {
        self.chunks.last().map_or(0, Chunk::end)
    }

    pub fn bytes(&self) -> u64 {
        self.chunks.iter().map(|chunk| u64::from(chunk.bytes)).sum()
    }

    pub fn append(&mut self, later: Self) {
        self.chunks.extend(later.chunks);
        self.patches.extend(later.patches);
        self.patches.sort_by_key(|&(place, _)| place);
    }

    pub fn reader<'a>(&'a self, file: &'a SpillFile, position: u64) -> Reader<'a, T> {
        let chunks = &self.chunks[self.chunks.partition_point(|chunk| chunk.end() <= position)..];
        let (bytes, at, group, taken, decoded) = Default::default();
        Reader {
            file,
            list: self,
            chunks,
            bytes,
            at,
            decoded,
            last: T::zeroed(),
            group,
            taken,
            position,
        }
    }
}

#[derive(Clone)]
pub struct Reader<'a, T> {
    file: &'a SpillFile,
    list: &'a Spilled<T>,
    /// From the one that is being read.
    chunks: &'a [Chunk],
    bytes: Vec<u8>,
    at: usize,
    /// Of that chunk's records.
    decoded: usize,
    /// As it is stored, without its patches.
    last: T,
    group: Vec<T>,
    taken: usize,
    position: u64,
}

impl<T: Pod> Reader<'_, T> {
    /// How many of the list's records come before the next.
    pub fn position(&self) -> u64 {
        self.position
    }

    #[inline(always)]
    pub fn read(&mut self) -> io::Result<Option<T>> {
        if self.taken == self.group.len() && !self.next_group()? {
            return Ok(None);
        }
        (self.taken, self.position) = (self.taken + 1, self.position + 1);
        Ok(Some(self.group[self.taken - 1]))
    }

    #[inline(never)]
    fn next_group(&mut self) -> io::Result<bool> {
        while let [chunk, later @ ..] = self.chunks {
            if self.decoded == chunk.records as usize {
                (self.chunks, self.decoded) = (later, 0);
                continue;
            } else if self.decoded == 0 {
                self.file.load(chunk, &mut self.bytes)?;
                (self.at, self.last) = (0, T::zeroed());
            }
            let length = codec::group_length(self.decoded, chunk.records as usize);
            self.group.clear();
            self.group.resize(length, self.last);
            self.at += codec::decode_group(&self.bytes[self.at..], &mut self.group);
            let first = chunk.first + self.decoded as u64;
            (self.last, self.taken) = (self.group[length - 1], (self.position - first) as usize);
            self.decoded += length;
            if self.taken < length {
                let all = &self.list.patches;
                for (place, patch) in &all[all.partition_point(|&(place, _)| place < first)..] {
                    let Some(record) = self.group.get_mut((place - first) as usize) else { break };
                    patch.apply(record);
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}
