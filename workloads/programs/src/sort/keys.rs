//! The input, and which rank holds which part of it.

use std::ops::Range;

use mpi::Rank;
use mpi::traits::Equivalence;
use rankscope_multisplit::Cpu;

use crate::error::{Result, bad_use};
use crate::random::scramble;

/// Seeded keys have 32 bits, and those from a file 64.
pub trait Key: Copy + Ord + Default + Equivalence + Into<i64> {
    /// Fills up short blocks: as many phases as ranks are enough only for equal blocks. It sorts to
    /// the end, where it started, and a real key of the same value is interchangeable with it.
    const PADDING: Self;

    fn sort(keys: &mut [Self], _spare: &mut [Self]) {
        keys.sort_unstable();
    }
}

impl Key for u32 {
    const PADDING: Self = Self::MAX;

    fn sort(keys: &mut [Self], spare: &mut [Self]) {
        let spare = &mut spare[..keys.len()];
        Cpu::with_threads(1).sort([keys], [spare]).expect("the two have one length");
    }
}

impl Key for i64 {
    const PADDING: Self = Self::MAX;
}

pub struct Layout {
    pub keys: u64,
    /// The length of every rank's block, padding included.
    pub block: u64,
}

impl Layout {
    pub fn new(keys: u64, ranks: Rank) -> Self {
        Self { keys, block: keys.div_ceil(ranks as u64) }
    }

    /// `most` is what a rank may come to hold.
    pub fn require_countable(&self, most: u64) -> Result<()> {
        let cause = format!("a rank's {} keys do not fit in one MPI message", self.block);
        let refusal = |_| bad_use(cause, "sort fewer keys, or start more ranks");
        i32::try_from(most).map(drop).map_err(refusal)
    }

    /// The positions in the whole sequence of a rank's real keys, before and after the sort.
    pub fn positions(&self, rank: Rank) -> Range<u64> {
        let start_of = |rank: Rank| (self.block * rank as u64).min(self.keys);
        start_of(rank)..start_of(rank + 1)
    }

    pub fn held_by(&self, rank: Rank) -> usize {
        let positions = self.positions(rank);
        (positions.end - positions.start) as usize
    }
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Order {
    #[default]
    Random,
    Sorted,
    Reversed,
}

#[derive(Clone, Copy)]
pub struct Seeded {
    pub keys: u64,
    pub seed: u64,
    pub order: Order,
    pub max_key: u32,
}

impl Seeded {
    /// Any rank can compute any key, without the ones before it.
    pub fn key(&self, position: u64) -> u32 {
        let values = u128::from(self.max_key) + 1;
        let evenly = |position: u64| u128::from(position) * values / u128::from(self.keys);
        (match self.order {
            Order::Random => {
                (u128::from(scramble(scramble(self.seed).wrapping_add(position))) * values) >> 64
            }
            Order::Sorted => evenly(position),
            Order::Reversed => evenly(self.keys - 1 - position),
        }) as u32
    }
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

    #[test]
    fn ordered_keys_spread_over_the_range() {
        let keys =
            |order| [0, 1, 2, 3].map(|at| Seeded { keys: 4, seed: 1, order, max_key: 99 }.key(at));
        assert_eq!([Order::Sorted, Order::Reversed].map(keys), [[0, 25, 50, 75], [75, 50, 25, 0]]);
    }
}
