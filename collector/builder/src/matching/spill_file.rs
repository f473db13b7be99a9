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

use super::codec::{self, Decoder, PADDING};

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

    pub(super) fn records<T: Pod>(&self, chunk: &Chunk) -> io::Result<Vec<T>> {
        let (mut bytes, mut decoder) = (Vec::new(), Decoder::default());
        self.load(chunk, &mut bytes)?;
        Ok((0..chunk.records).map(|_| decoder.next(&bytes)).collect())
    }
}

/// A list that is wholly on disk.
#[derive(Serialize, Deserialize)]
pub struct Spilled<T> {
    pub(super) chunks: Vec<Chunk>,
    record: PhantomData<T>,
}

impl<T> Default for Spilled<T> {
    fn default() -> Self {
        Self { chunks: Vec::new(), record: PhantomData }
    }
}

impl<T: Pod> Spilled<T> {
    pub fn records(&self) -> u64 {
        self.chunks.last().map_or(0, |last| last.first + u64::from(last.records))
    }

    pub fn reader<'a>(&'a self, file: &'a SpillFile) -> Reader<'a, T> {
        let (bytes, decoder, left, record) = Default::default();
        Reader { file, chunks: self.chunks.iter(), bytes, decoder, left, record }
    }
}

#[derive(Clone)]
pub struct Reader<'a, T> {
    file: &'a SpillFile,
    chunks: std::slice::Iter<'a, Chunk>,
    bytes: Vec<u8>,
    decoder: Decoder,
    left: u32,
    record: PhantomData<T>,
}

impl<T: Pod> Reader<'_, T> {
    #[inline(always)]
    pub fn read(&mut self) -> io::Result<Option<T>> {
        if self.left == 0 {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            self.file.load(chunk, &mut self.bytes)?;
            (self.decoder, self.left) = (Decoder::default(), chunk.records);
        }
        self.left -= 1;
        Ok(Some(self.decoder.next(&self.bytes)))
    }
}
