//! The blocks in the `.rsopen` file. Where a mapping cannot fault, they are mapped from it, and a
//! killed process loses nothing. Elsewhere they are in memory, and the heartbeat copies them.

use std::hash::BuildHasher;
use std::io;
use std::time::Duration;

use rankscope_guest::os::files::{FileSystem, GuardedFile};
use rankscope_rawlog::block::{BLOCK_BYTES, HEADER_BYTES, Header};
use rustc_hash::FxBuildHasher;

use super::open_block::{BlockView, OpenBlock};

pub const COPY_EVERY: Duration = Duration::from_millis(50);
/// The heartbeats come before this.
const FIRST_BLOCK: u64 = 4096;

struct Place {
    view: BlockView,
    /// The header and the payload's hash that the file has, if it was copied there.
    copied: Option<(Header, u64)>,
}

pub struct OpenBlocks {
    file: &'static GuardedFile,
    pub are_mapped: bool,
    /// The first is for the definitions.
    places: Vec<Place>,
}

fn offset(index: usize) -> u64 {
    FIRST_BLOCK + (index * BLOCK_BYTES) as u64
}

impl OpenBlocks {
    pub fn new(file: &'static GuardedFile) -> Self {
        let are_mapped = file.file_system() == FileSystem::InPlace;
        Self { file, are_mapped, places: Vec::new() }
    }

    /// The size that the file may have.
    pub fn bytes(&self) -> u64 {
        offset(self.places.len())
    }

    pub fn in_use(&self) -> u64 {
        self.places.len() as u64
    }

    pub fn take(&mut self) -> io::Result<OpenBlock> {
        let block = match self.are_mapped.then(|| OpenBlock::in_file(self.file, self.bytes())) {
            Some(mapped) if mapped.is_ok() || !self.places.is_empty() => mapped?,
            _ => {
                self.are_mapped = false;
                OpenBlock::in_memory()?
            }
        };
        self.places.push(Place { view: block.view(), copied: None });
        Ok(block)
    }

    pub fn of_threads(&self) -> Vec<(Header, Vec<u8>)> {
        self.places.iter().skip(1).filter_map(|place| place.view.copy()).collect()
    }

    /// Takes the copy of a stream's block out of the file, since a later one follows.
    pub fn forget(&mut self, stream: u32) {
        for (index, place) in self.places.iter_mut().enumerate() {
            if place.copied.take_if(|(header, _)| header.stream == stream).is_some() {
                let _ = self.file.write_at(&[0; HEADER_BYTES], offset(index));
            }
        }
    }

    /// Definitions go first, and each header last, so that the file makes sense at every moment.
    pub fn copy_changed(&mut self) {
        for (index, place) in self.places.iter_mut().enumerate().filter(|_| !self.are_mapped) {
            let Some((header, payload)) = place.view.copy() else { continue };
            let state = Some((header, FxBuildHasher.hash_one(&payload)));
            if state != place.copied
                && self.file.write_at(&payload, offset(index) + HEADER_BYTES as u64).is_ok()
                && self.file.write_at(&header.to_bytes(), offset(index)).is_ok()
            {
                place.copied = state;
            }
        }
    }
}
