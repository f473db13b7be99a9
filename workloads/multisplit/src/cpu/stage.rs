//! Write-combining buffers for one column. Whole cache lines go past the caches to memory, which
//! saves reading what they replace.

use super::places::{BATCH, advance};
use super::vector::{self, Avx512, LANES};
use crate::buckets::MOST_BUCKETS;

/// Up to here, picking each bucket's words out of a vector beats moving them one by one.
const FEW_TO_PICK: usize = 8;
/// Any 16-bit place lies inside.
const WORDS: usize = 1 << 16;

/// A stretch for each bucket, which begins at the place in a line that its first word will have.
#[repr(align(64))]
struct Buffers([u32; WORDS + LANES]);

pub struct Stage<'a> {
    buffers: Box<Buffers>,
    /// After so many words, the buckets that have `full` are written. A stretch holds both.
    round: usize,
    full: usize,
    stride: usize,
    /// Places in the buffers.
    ends: [u32; MOST_BUCKETS],
    /// Not 0 until a bucket's first write.
    skips: [u8; MOST_BUCKETS],
    /// What is left of each bucket.
    parts: Vec<&'a mut [u32]>,
    has_overflowed: bool,
}

impl<'a> Stage<'a> {
    pub fn new(parts: Vec<&'a mut [u32]>) -> Self {
        let (round, full) = if parts.len() <= 64 { (256, 64) } else { (192, 32) };
        // An odd number of lines spreads the stretches over a cache's sets.
        let stride = round + full + LANES;
        let skip = |part: &&mut [u32]| (part.as_ptr().addr() / 4 % LANES) as u8;
        let skips = std::array::from_fn(|bucket| parts.get(bucket).map_or(0, skip));
        let ends =
            std::array::from_fn(|bucket| (bucket * stride) as u32 + u32::from(skips[bucket]));
        let buffers = Box::new(Buffers([0; _]));
        Self { buffers, round, full, stride, ends, skips, parts, has_overflowed: false }
    }

    #[inline(always)]
    pub fn add(&mut self, buckets: &[u8], words: &[u32]) {
        for (buckets, words) in buckets.chunks(self.round).zip(words.chunks(self.round)) {
            vector::prefetch_ahead(words);
            match vector::avx512()
                .filter(|_| self.parts.len() <= FEW_TO_PICK && words.len().is_multiple_of(LANES))
            {
                Some(avx512) => self.pick(avx512, buckets, words),
                None => add_each(&mut self.buffers, &mut self.ends, buckets, words),
            }
            for first in (0..self.parts.len()).step_by(32) {
                let is_full = |bit: usize| {
                    self.ends[(first + bit) % MOST_BUCKETS]
                        >= ((first + bit) * self.stride + self.full) as u32
                };
                let mut full = (0..32).fold(0_u32, |all, bit| all | u32::from(is_full(bit)) << bit);
                while full != 0 {
                    self.write_lines(first + full.trailing_zeros() as usize);
                    full &= full - 1;
                }
            }
        }
    }

    #[inline(always)]
    fn pick(&mut self, avx512: Avx512, buckets: &[u8], words: &[u32]) {
        for (bucket, end) in self.ends[..self.parts.len()].iter_mut().enumerate() {
            let mut place = *end as usize;
            for (buckets, words) in buckets.as_chunks().0.iter().zip(words.as_chunks().0) {
                place += vector::pick(
                    avx512,
                    bucket as u8,
                    buckets,
                    words,
                    &mut self.buffers.0[place % WORDS..],
                );
            }
            *end = place as u32;
        }
    }

    #[inline(always)]
    fn write_lines(&mut self, bucket: usize) {
        let (start, end) = (bucket * self.stride, self.ends[bucket] as usize);
        let last_line = end - end % LANES;
        self.write(bucket, last_line);
        self.buffers.0.copy_within(last_line..last_line + LANES, start);
        self.ends[bucket] = (start + end % LANES) as u32;
    }

    #[inline(always)]
    fn write(&mut self, bucket: usize, end: usize) {
        let words = &self.buffers.0
            [bucket * self.stride + usize::from(std::mem::take(&mut self.skips[bucket]))..end];
        match self.parts[bucket].split_off_mut(..words.len()) {
            // SAFETY: `self` borrows the output, and ends the streaming when it is dropped.
            #[allow(unsafe_code)]
            Some(room) => unsafe { vector::stream(words, room) },
            None => self.has_overflowed = true,
        }
    }

    /// False unless each bucket got just what was counted.
    pub fn finish(mut self) -> bool {
        (0..self.parts.len()).for_each(|bucket| self.write(bucket, self.ends[bucket] as usize));
        !self.has_overflowed && self.parts.iter().all(|part| part.is_empty())
    }
}

#[inline(never)]
fn add_each(buffers: &mut Buffers, ends: &mut [u32; MOST_BUCKETS], buckets: &[u8], words: &[u32]) {
    let (batches, rest) = buckets.as_chunks::<BATCH>();
    for (&buckets, words) in batches.iter().zip(words.as_chunks::<BATCH>().0) {
        let (places, words) = (buckets.map(|bucket| advance(ends, bucket)), *words);
        (0..BATCH).for_each(|at| buffers.0[places[at] % WORDS] = words[at]);
    }
    for (&bucket, &word) in rest.iter().zip(&words[batches.len() * BATCH..]) {
        buffers.0[advance(ends, bucket) % WORDS] = word;
    }
}

/// Also when the bucket function panics.
impl Drop for Stage<'_> {
    fn drop(&mut self) {
        vector::end_streaming();
    }
}
