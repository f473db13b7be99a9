//! Blocks of bytes that stay in memory while they are few, and then go to a nameless file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, PoisonError};
use std::{env, mem};

use rankscope_trace::TraceError;

/// Writers to one file would queue for it.
const SHARDS: usize = 4;
const IN_MEMORY: usize = 8 << 20;
/// Small enough to be written from a cache.
const WRITE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Place {
    offset: u64,
    length: u32,
    shard: u8,
}

impl Place {
    pub fn length(self) -> usize {
        self.length as usize
    }
}

#[derive(Default)]
pub struct Spill([Mutex<Shard>; SHARDS]);

pub struct Spilled(Vec<Shard>);

#[derive(Default)]
struct Shard {
    file: Option<File>,
    in_file: u64,
    tail: Vec<u8>,
    error: Option<io::Error>,
}

impl Spill {
    /// An error is kept for [`Self::finish`].
    pub fn add(&self, bytes: &[u8]) -> Place {
        let number = rayon::current_thread_index().unwrap_or(0) % SHARDS;
        let mut shard = self.0[number].lock().unwrap_or_else(PoisonError::into_inner);
        let offset = shard.in_file + shard.tail.len() as u64;
        if shard.error.is_none() {
            shard.error = shard.append(bytes).err();
        }
        Place { offset, length: bytes.len() as u32, shard: number as u8 }
    }

    pub fn finish(self) -> Result<Spilled, TraceError> {
        let mut shards =
            self.0.map(|shard| shard.into_inner().unwrap_or_else(PoisonError::into_inner));
        let error = shards.iter_mut().find_map(|shard| shard.error.take());
        error.map_or(Ok(Spilled(shards.into())), |cause| Err(failed(cause)))
    }
}

impl Shard {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.tail.extend_from_slice(bytes);
        let (file, first);
        let full = match &mut self.file {
            Some(open) if self.tail.len() >= WRITE_BYTES => {
                file = open;
                &self.tail
            }
            absent @ None if self.tail.len() >= IN_MEMORY => {
                (file, first) = (absent.insert(tempfile::tempfile()?), mem::take(&mut self.tail));
                &first
            }
            _ => return Ok(()),
        };
        file.write_all(full)?;
        self.in_file += full.len() as u64;
        self.tail.clear();
        Ok(())
    }
}

impl Spilled {
    pub fn read(&self, place: Place, into: &mut [u8]) -> Result<(), TraceError> {
        let Shard { file, in_file, tail, .. } = &self.0[usize::from(place.shard)];
        match file {
            Some(file) if place.offset < *in_file => {
                file.read_exact_at(into, place.offset).map_err(failed)?
            }
            _ => into.copy_from_slice(&tail[(place.offset - in_file) as usize..][..place.length()]),
        }
        Ok(())
    }
}

fn failed(cause: io::Error) -> TraceError {
    TraceError::Scratch { path: env::temp_dir(), cause }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_come_back_from_the_file_and_from_memory() {
        let (spill, block) =
            (Spill::default(), |number: usize| vec![number as u8; 100_000 + number]);
        let places: Vec<_> = (0..100).map(|number| spill.add(&block(number))).collect();
        let (spilled, mut bytes) = (spill.finish().unwrap(), Vec::new());
        assert!(spilled.0[0].in_file > 0 && !spilled.0[0].tail.is_empty());
        for (number, &place) in places.iter().enumerate() {
            bytes.resize(place.length(), 0);
            spilled.read(place, &mut bytes).unwrap();
            assert!(bytes == block(number));
        }
    }
}
