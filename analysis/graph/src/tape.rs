//! Timed records of varints, in small blocks that each decode alone.

use std::ops::Range;

use rankscope_trace::TraceError;

use super::spill::{Place, Spill, Spilled};
use rankscope_query::Window;

const BLOCK_BYTES: usize = 4 << 10;

/// The blocks, each with the time that it covers.
pub type Tape = Vec<(Place, Window)>;

#[derive(Default)]
pub struct TapeWriter {
    pub bytes: Varints,
    tape: Tape,
    start_ns: i64,
    end_ns: i64,
}

impl TapeWriter {
    /// Starts a record, which must not begin before the last one ended.
    #[inline(always)]
    pub fn begin(&mut self, spill: &Spill, start_ns: i64, end_ns: i64) {
        if self.bytes.length >= BLOCK_BYTES {
            self.flush(spill);
        }
        if self.bytes.length == 0 {
            (self.start_ns, self.end_ns) = (start_ns, start_ns);
        }
        self.bytes.put((start_ns - self.end_ns) as u64);
        self.bytes.put((end_ns - start_ns) as u64);
        self.end_ns = end_ns;
    }

    pub fn finish(mut self, spill: &Spill) -> Tape {
        if self.bytes.length > 0 {
            self.flush(spill);
        }
        self.tape
    }

    #[cold]
    fn flush(&mut self, spill: &Spill) {
        self.tape.push((spill.add(self.bytes.bytes()), Window::new(self.start_ns, self.end_ns)));
        self.bytes.length = 0;
    }
}

/// Numbers below 2^61, to append to or to read from the front. The low three bits of each give its
/// length, so that neither way takes a branch.
#[derive(Default)]
pub struct Varints {
    /// Longer than `length`, so that a whole word can be moved anywhere.
    buffer: Vec<u8>,
    length: usize,
    at: usize,
}

const WORD: usize = size_of::<u64>();

impl Varints {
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

    /// The times of a record that follows one ending at `previous_ns`.
    #[inline(always)]
    pub fn get_times(&mut self, previous_ns: i64) -> Range<i64> {
        let start_ns = previous_ns + self.get() as i64;
        start_ns..start_ns + self.get() as i64
    }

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
