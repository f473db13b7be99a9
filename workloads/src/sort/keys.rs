//! The input, and which rank holds which part of it.

use std::ops::Range;

use mpi::Rank;

pub type Key = u32;

/// Fills up short blocks: as many phases as ranks are enough only for equal blocks. It sorts to
/// the end, where it started, and a real key of the same value is interchangeable with it.
pub const PADDING: Key = Key::MAX;

pub struct Layout {
    keys: u64,
    /// The length of every rank's block, padding included.
    pub block: u64,
}

impl Layout {
    pub fn new(keys: u64, ranks: Rank) -> Self {
        Self { keys, block: keys.div_ceil(ranks as u64) }
    }

    /// The positions in the whole sequence of a rank's real keys, before and after the sort.
    pub fn positions(&self, rank: Rank) -> Range<u64> {
        let start_of = |rank: Rank| (self.block * rank as u64).min(self.keys);
        start_of(rank)..start_of(rank + 1)
    }
}

/// Any rank can compute any key, without the ones before it.
pub fn generate(seed: u64, position: u64) -> Key {
    (scramble(scramble(seed).wrapping_add(position)) >> 32) as Key
}

/// The SplitMix64 output function: a bijection in which each bit affects all others.
pub fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_ranks_hold_what_is_left() {
        let positions = |keys| [0, 1, 2, 3].map(|rank| Layout::new(keys, 4).positions(rank));
        assert_eq!(positions(10), [0..3, 3..6, 6..9, 9..10]);
        assert_eq!(positions(2), [0..1, 1..2, 2..2, 2..2]);
        assert_eq!(positions(0), [0..0, 0..0, 0..0, 0..0]);
    }
}
