//! Message buffers that are in the caches, or surely not.

use mpi::topology::SimpleCommunicator;
use rankscope_job::host::data_caches;

use crate::error::Result;
use crate::memory;

/// NetPIPE's.
const ALIGNMENT: usize = 16 << 10;
/// A cache line, and the neighbour that the processor fetches with it.
const SLOT_STEP: usize = 128;
/// A prime above any number of slots: the walk visits all, in an order that no prefetcher follows.
const STRIDE: usize = 2_654_435_761;
const ASSUMED_CACHE: u64 = 64 << 20;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Buffers {
    /// One buffer, sent from as soon as it was received into, as in NetPIPE
    Warm,
    /// Each send and receive has its own, from a pool four times the size of the largest cache
    Cold,
}

/// A size that still fits in one message.
pub fn past_all_caches() -> usize {
    let largest = data_caches().iter().map(|cache| cache.bytes).max().unwrap_or(ASSUMED_CACHE);
    (4 * largest as usize).min(i32::MAX as usize)
}

pub struct Pool {
    memory: Vec<u8>,
    buffers: Buffers,
    slot: usize,
}

impl Pool {
    pub fn new(team: &SimpleCommunicator, buffers: Buffers, largest: usize) -> Result<Self> {
        let length = match buffers {
            Buffers::Warm => largest,
            Buffers::Cold => past_all_caches().max(2 * (largest + SLOT_STEP)),
        };
        memory::require(team, length as u64, "--max-bytes")?;
        let memory = memory::allocate(team, length + ALIGNMENT, b'p', "--max-bytes")?;
        Ok(Self { memory, buffers, slot: 0 })
    }

    pub fn next(&mut self, bytes: usize) -> &mut [u8] {
        let mut start = self.memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        if self.buffers == Buffers::Cold {
            let width = bytes.max(1).next_multiple_of(SLOT_STEP);
            self.slot = (self.slot + STRIDE) % ((self.memory.len() - ALIGNMENT) / width);
            start += self.slot * width;
        }
        &mut self.memory[start..start + bytes]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn a_cold_buffer_returns_only_after_all_others() {
        let distinct = |buffers| {
            let mut pool = Pool { memory: vec![0; ALIGNMENT + 256_000], buffers, slot: 0 };
            (0..1000).map(|_| pool.next(200).as_ptr()).collect::<HashSet<_>>().len()
        };
        assert_eq!([Buffers::Warm, Buffers::Cold].map(distinct), [1, 1000]);
    }
}
