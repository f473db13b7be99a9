//! Shrinks spilled operations to about a tenth. A group of records is stored by column: each word as its
//! difference from the record before, in as many bytes as the group needs. Most columns need none.

use bytemuck::Pod;
use rankscope_rawlog::{unzigzag, zigzag};

/// The most in a record.
const WORDS: usize = 12;
/// A nibble for the width of each column.
const HEADER_BYTES: usize = WORDS / 2;
const GROUP_RECORDS: usize = 32;
/// Words are read and written whole, so a buffer needs spare room at its end.
pub const PADDING: usize = 8;

pub type Words = [u64; WORDS];

const fn width<T>() -> usize {
    assert!(size_of::<T>() <= size_of::<Words>() && size_of::<T>().is_multiple_of(8));
    size_of::<T>() / 8
}

/// The first record is a group of its own, since it differs from nothing by so much.
pub fn group_length(done: usize, all: usize) -> usize {
    if done == 0 { 1 } else { GROUP_RECORDS.min(all - done) }
}

pub fn encode<'a, T: Pod>(records: &[T], buffer: &'a mut Vec<u8>) -> &'a [u8] {
    let most = records.len() * (HEADER_BYTES + size_of::<T>()) + PADDING;
    buffer.resize(buffer.len().max(most), 0);
    let (width, words) = (const { width::<T>() }, bytemuck::cast_slice::<T, u64>(records));
    let (mut done, mut at) = (0, 0);
    while done < records.len() {
        let group = &words[done * width..][..group_length(done, records.len()) * width];
        let before = if done == 0 { &[0; WORDS] } else { &words[(done - 1) * width..] };
        let (before, mut changes) = (&before[..width], [0; WORDS]);
        for record in group.chunks_exact(width) {
            (0..width).for_each(|place| changes[place] |= record[place] ^ before[place]);
        }
        let (mut header, mut end) = (0_u64, at + HEADER_BYTES);
        for place in (0..width).filter(|&place| changes[place] != 0) {
            let (mut steps, mut all, mut previous) = ([0; GROUP_RECORDS], 0, before[place]);
            for (step, record) in steps.iter_mut().zip(group.chunks_exact(width)) {
                *step = zigzag(record[place].wrapping_sub(previous).cast_signed());
                (all, previous) = (all | *step, record[place]);
            }
            let length = (all | 1).ilog2() as usize / 8 + 1;
            for step in &steps[..group.len() / width] {
                buffer[end..end + 8].copy_from_slice(&step.to_le_bytes());
                end += length;
            }
            header |= (length as u64) << (4 * place);
        }
        buffer[at..at + HEADER_BYTES].copy_from_slice(&header.to_le_bytes()[..HEADER_BYTES]);
        (done, at) = (done + group.len() / width, end);
    }
    &buffer[..at]
}

/// Turns copies of the record before a group into the group, and returns the bytes that it took. `bytes`
/// are from [`encode`], and then [`PADDING`].
pub fn decode_group<T: Pod>(bytes: &[u8], group: &mut [T]) -> usize {
    let word_at = |at: usize| u64::from_le_bytes(bytemuck::pod_read_unaligned(&bytes[at..at + 8]));
    let width = const { width::<T>() };
    let words = bytemuck::cast_slice_mut::<T, u64>(group);
    let (header, mut end) = (word_at(0), HEADER_BYTES);
    for place in 0..width {
        let length = (header >> (4 * place) & 15) as usize;
        if length > 0 {
            let (mask, mut word) = (u64::MAX >> (64 - 8 * length), words[place]);
            for record in words.chunks_exact_mut(width) {
                word = word.wrapping_add_signed(unzigzag(word_at(end) & mask));
                (record[place], end) = (word, end + length);
            }
        }
    }
    end
}
