//! Shrinks spilled operations to about a fifth. Each word is stored as its difference from the
//! record before, in as many bytes as a nibble of the record's header says.

use bytemuck::Pod;
use rankscope_rawlog::{unzigzag, zigzag};

/// The most in a record.
const WORDS: usize = 12;
const HEADER_BYTES: usize = WORDS / 2;
/// Words are read and written whole, so a buffer needs spare room at its end. This much needs no checks.
pub const PADDING: usize = HEADER_BYTES + 16 * WORDS;
/// By length.
const MASKS: [u64; 16] = {
    let (mut masks, mut length) = ([u64::MAX; 16], 0);
    while length < 8 {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

type Words = [u64; WORDS];

fn words<T: Pod>(record: T) -> Words {
    const { assert!(size_of::<T>() <= size_of::<Words>() && size_of::<T>().is_multiple_of(8)) };
    let mut words = [0; WORDS];
    bytemuck::bytes_of_mut(&mut words)[..size_of::<T>()]
        .copy_from_slice(bytemuck::bytes_of(&record));
    words
}

pub fn encode<'a, T: Pod>(records: &[T], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.resize(buffer.len().max(records.len() * PADDING), 0);
    let (mut previous, mut at) = (Words::default(), 0);
    for &record in records {
        let (out, words) = (&mut buffer[at..at + PADDING], words(record));
        let (mut header, mut end) = (0_u64, HEADER_BYTES);
        for place in 0..size_of::<T>() / 8 {
            let step = zigzag(words[place].wrapping_sub(previous[place]).cast_signed());
            let length = ((step | 1).ilog2() + 8) / 8 - u32::from(step == 0);
            out[end..end + 8].copy_from_slice(&step.to_le_bytes());
            header |= u64::from(length) << (4 * place);
            end += length as usize;
        }
        out[..HEADER_BYTES].copy_from_slice(&header.to_le_bytes()[..HEADER_BYTES]);
        (previous, at) = (words, at + end);
    }
    &buffer[..at]
}

#[derive(Clone, Default)]
pub struct Decoder {
    at: usize,
    previous: Words,
}

impl Decoder {
    /// `bytes` is what [`encode`] made, and then [`PADDING`].
    #[inline(always)]
    pub fn next<T: Pod>(&mut self, bytes: &[u8]) -> T {
        let record = &bytes[self.at..self.at + PADDING];
        let word_at =
            |at: usize| u64::from_le_bytes(bytemuck::pod_read_unaligned(&record[at..at + 8]));
        let (header, mut end) = (word_at(0), HEADER_BYTES);
        for (place, word) in self.previous.iter_mut().enumerate().take(size_of::<T>() / 8) {
            let length = (header >> (4 * place) & 15) as usize;
            *word = word.wrapping_add_signed(unzigzag(word_at(end) & MASKS[length]));
            end += length;
        }
        self.at += end;
        bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&self.previous)[..size_of::<T>()])
    }
}
