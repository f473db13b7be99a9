//! What becomes of a full block, and how much room there is for it.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use rankscope_guest::os::files::GuardedFile;
use rankscope_rawlog::block::{BLOCK_BYTES, DEFINITIONS, Header};
use rankscope_rawlog::files::RING;

use super::LogError;
use super::budget::Budget;
use super::digest::Digest;
use super::open_file::OpenBlocks;
use super::sealed_file::{SealedFile, write_sealed};
use super::writer::BlockWriter;

pub const BLOCK: u64 = BLOCK_BYTES as u64;

/// What becomes of a thread's full blocks.
pub enum Keep {
    /// They are appended, up to the user's limit.
    First { limit: u64 },
    /// They overwrite the oldest in the ring.
    Latest { slots: u64, stored: u64 },
    /// They are added up. Those that began before [`Digest::from`] are appended too.
    Totals(Box<Digest>),
}

pub struct Files {
    pub path: PathBuf,
    pub mode: u32,
    pub sealed: GuardedFile,
    pub open: GuardedFile,
    pub ring: OnceLock<GuardedFile>,
}

impl Files {
    pub fn ring(&self) -> io::Result<&GuardedFile> {
        if self.ring.get().is_none() {
            let _ = self.ring.set(GuardedFile::create(&self.path.with_extension(RING), self.mode)?);
        }
        Ok(self.ring.wait())
    }
}

pub struct Store {
    pub files: &'static Files,
    pub sealed: SealedFile,
    pub open: OpenBlocks,
    pub keep: Keep,
    pub budget: Budget,
    /// A block could not be stored, so the `.rsopen` file must stay.
    pub has_failed: bool,
}

impl Store {
    fn used(&self) -> u64 {
        let ring = match self.keep {
            Keep::Latest { slots, stored } => slots.min(stored) * BLOCK,
            _ => 0,
        };
        self.sealed.bytes + self.open.bytes() + ring
    }

    /// Whether `bytes` more leave room for each open block, and for later definitions and totals.
    pub fn has_room_to_spare(&mut self, bytes: u64) -> bool {
        let used = self.used();
        let share = self.budget.share(used);
        used + bytes + self.open.in_use() * BLOCK + share / 32 <= share
    }

    pub fn check_room(&self, bytes: u64) -> io::Result<()> {
        match self.used() + bytes <= self.budget.first_share() {
            true => Ok(()),
            false => Err(io::Error::other(LogError::ShareUsedUp)),
        }
    }

    pub fn ring_for_totals(&self) -> Option<&'static GuardedFile> {
        matches!(self.keep, Keep::Totals(_)).then(|| self.files.ring().ok()).flatten()
    }

    pub fn append_definitions(&mut self, writer: &mut BlockWriter) -> io::Result<()> {
        let (header, payload) = writer.committed();
        if !payload.is_empty() {
            self.sealed.append(header, payload)?;
            self.open.forget(DEFINITIONS);
            writer.next_block();
        }
        Ok(())
    }

    /// False if the user's limit is reached.
    pub fn keep_block(&mut self, header: Header, payload: &[u8]) -> io::Result<bool> {
        let ring_may_grow =
            matches!(self.keep, Keep::Latest { .. }) && self.has_room_to_spare(BLOCK);
        match &mut self.keep {
            Keep::First { limit } if self.sealed.bytes + payload.len() as u64 > *limit => {
                return Ok(false);
            }
            Keep::First { .. } => self.sealed.append(header, payload)?,
            Keep::Latest { slots, stored } => {
                if !ring_may_grow {
                    *slots = (*stored).clamp(1, *slots);
                }
                write_sealed(self.files.ring()?, *stored % *slots * BLOCK, header, payload)?;
                *stored += 1;
            }
            Keep::Totals(digest) => {
                if header.ticks < digest.from {
                    self.sealed.append(header, payload)?;
                }
                digest.add(header, payload.to_vec());
            }
        }
        Ok(true)
    }
}
