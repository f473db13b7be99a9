//! Records whose last words grow in place, so that a kill loses nothing. Those words are varints
//! padded to four bytes, which a reader need not tell from others.

use super::{Encoder, Page};
use crate::wire::{self, LITERAL};

/// Every counter is below this.
pub const COUNTER_LIMIT: u64 = 1 << 28;
const COUNTERS: usize = 4;

/// Where a record's counters are in its block.
#[derive(Debug, Clone, Copy, Default)]
pub struct Counters(usize);

/// Changes with every record that is written or folded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Position {
    block: u32,
    length: usize,
    ticks: u64,
}

impl Encoder {
    #[inline(always)]
    pub fn position(&self) -> Position {
        Position { block: self.block, length: self.length, ticks: self.ticks }
    }

    /// Writes a record whose last four words are counters.
    pub fn write_counting(&mut self, page: &mut impl Page, words: &[u64], ticks: u64) -> Counters {
        let (fixed, counters) = words.split_last_chunk().expect("the record ends in counters");
        let (head, bytes) = ([LITERAL, words.len() as u64], page.payload());
        let at = head.iter().chain(fixed).fold(self.length, |at, &word| wire::put(bytes, at, word));
        self.update(page, Counters(at), *counters);
        self.shapes += 1;
        self.end_record(page, at + 4 * COUNTERS, || ticks);
        Counters(at)
    }

    /// Only for a record of the current block.
    #[inline(always)]
    pub fn update(&self, page: &mut impl Page, at: Counters, values: [u64; COUNTERS]) {
        let places = page.payload()[at.0..][..4 * COUNTERS].as_chunks_mut().0;
        for (place, value) in places.iter_mut().zip(values) {
            let groups = value & 0x7f
                | (value & 0x3f80) << 1
                | (value & 0x1f_c000) << 2
                | (value & 0xfe0_0000) << 3;
            *place = (groups as u32 | 0x0080_8080).to_le_bytes();
        }
    }
}
