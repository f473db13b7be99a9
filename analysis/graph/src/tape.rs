//! Timed records of varints, in small blocks that each decode alone.

use rankscope_query::Window;
use rankscope_trace::TraceError;

use crate::spill::Place;
pub use crate::spill::{Spill, Spilled};

const BLOCK_BYTES: usize = 4 << 10;

/// Where it is kept, and the time that its records cover.
pub type Block = (Place, Window);

#[derive(Default)]
pub struct TapeWriter {
    pub bytes: Varints,
    blocks: Vec<Block>,
    extent: Window,
}

impl TapeWriter {
    /// Starts a record, which must not begin before the last one ended. True if it opens a block.
    #[inline(always)]
    pub fn begin(&mut self, spill: &Spill, start_ns: i64, end_ns: i64) -> bool {
        let opens_block = self.begin_untimed(spill);
        if opens_block {
            self.extent = Window { start_ns, end_ns: start_ns };
        }
        self.bytes.put((start_ns - self.extent.end_ns) as u64);
        self.bytes.put((end_ns - start_ns) as u64);
        self.extent.end_ns = end_ns;
        opens_block
    }

    /// The same for a record without times.
    #[inline(always)]
    pub fn begin_untimed(&mut self, spill: &Spill) -> bool {
        if self.bytes.length >= BLOCK_BYTES {
            self.flush(spill);
        }
        self.bytes.length == 0
    }

    /// After a record. Returns the number of the next block.
    pub fn end_block(&mut self, spill: &Spill) -> usize {
        self.flush(spill);
        self.blocks.len()
    }

    pub fn finish(mut self, spill: &Spill) -> Vec<Block> {
        if self.bytes.length > 0 {
            self.flush(spill);
        }
        self.blocks
    }

    #[cold]
    fn flush(&mut self, spill: &Spill) {
        self.blocks.push((spill.add(self.bytes.bytes()), self.extent));
        self.bytes.length = 0;
    }
}

pub struct TapeReader<'a> {
    pub bytes: Varints,
    spilled: &'a Spilled,
    blocks: &'a [Block],
    previous_ns: i64,
}

impl<'a> TapeReader<'a> {
    pub fn new(spilled: &'a Spilled, blocks: &'a [Block]) -> Self {
        Self { bytes: Varints::default(), spilled, blocks, previous_ns: 0 }
    }

    /// Whether the next record opens a block; `None` at the end.
    #[inline(always)]
    pub fn begin_untimed(&mut self) -> Result<Option<bool>, TraceError> {
        let opens_block = self.bytes.is_read();
        if opens_block {
            let Some(&(place, extent)) = self.blocks.split_off_first() else { return Ok(None) };
            self.bytes.load(self.spilled, place)?;
            self.previous_ns = extent.start_ns;
        }
        Ok(Some(opens_block))
    }

    /// The next record's time, and whether it opens a block. Its other numbers follow in `bytes`.
    #[inline(always)]
    pub fn begin(&mut self) -> Result<Option<(Window, bool)>, TraceError> {
        let Some(opens_block) = self.begin_untimed()? else { return Ok(None) };
        let start_ns = self.previous_ns + self.bytes.get() as i64;
        self.previous_ns = start_ns + self.bytes.get() as i64;
        Ok(Some((Window { start_ns, end_ns: self.previous_ns }, opens_block)))
    }
}

/// Numbers of up to [`Self::BITS`] bits, to append to or to read from the front. The low three bits
/// of each give its length, so that neither way takes a branch.
#[derive(Default)]
pub struct Varints {
    /// Longer than `length`, so that a whole word can be moved anywhere.
    buffer: Vec<u8>,
    length: usize,
    at: usize,
}

const WORD: usize = size_of::<u64>();

impl Varints {
    pub const BITS: u32 = 61;

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.length]
    }

    #[inline(always)]
    pub fn put(&mut self, value: u64) {
        if self.length + WORD > self.buffer.len() {
            self.grow();
        }
        let more = (value << 3 | 1).ilog2() / 8;
        self.buffer[self.length..][..WORD]
            .copy_from_slice(&(value << 3 | u64::from(more)).to_le_bytes());
        self.length += 1 + more as usize;
    }

    /// As its difference from `last`, which it then becomes. It has [`Self::BITS`] bits, less one and `low_bits`.
    #[inline(always)]
    pub fn put_step(&mut self, value: u64, last: &mut u64, (low, low_bits): (u64, u32)) {
        let step = value.wrapping_sub(std::mem::replace(last, value)).cast_signed();
        self.put(((step << 1) ^ (step >> 63)).cast_unsigned() << low_bits | low);
    }

    /// `step` is what [`Self::put_step`] wrote, without the low bits.
    #[inline(always)]
    pub fn take_step(step: u64, last: &mut u64) -> u64 {
        *last = last.wrapping_add((step >> 1) ^ (step & 1).wrapping_neg());
        *last
    }

    #[cold]
    fn grow(&mut self) {
        self.buffer.resize(self.length + self.length / 4 + 8 * WORD, 0);
    }

    #[inline(always)]
    pub fn get(&mut self) -> u64 {
        let word =
            u64::from_le_bytes(*self.buffer[self.at..].first_chunk().expect("a word is spare"));
        let more = word as usize & 7;
        self.at += 1 + more;
        (word & u64::MAX >> (56 - 8 * more)) >> 3
    }

    #[inline]
    pub fn is_read(&self) -> bool {
        self.at == self.length
    }

    pub fn load(&mut self, spilled: &Spilled, place: Place) -> Result<(), TraceError> {
        (self.at, self.length) = (0, place.length());
        if self.buffer.len() < self.length + WORD {
            self.grow();
        }
        spilled.read(place, &mut self.buffer[..self.length])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        let (numbers, mut bytes) =
            ((0..61).flat_map(|bits| [(1 << bits) - 1, 1 << bits]), Varints::default());
        numbers.clone().for_each(|number| bytes.put(number));
        assert!(numbers.into_iter().all(|number| bytes.get() == number) && bytes.is_read());
    }
}
