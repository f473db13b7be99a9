//! One phase of the sort, without the communication.

use std::{array, hint};

use mpi::Rank;

use super::keys::Key;

/// Even phases pair the ranks (0, 1), (2, 3), …, and odd phases (1, 2), (3, 4), ….
pub fn partner(rank: Rank, ranks: Rank, phase: i32) -> Option<Rank> {
    let partner = if rank % 2 == phase % 2 { rank + 1 } else { rank - 1 };
    (0..ranks).contains(&partner).then_some(partner)
}

/// Fills `kept` with the lower or the upper half of two sorted blocks. All three are equally long,
/// so neither block runs out.
pub fn keep_half<K: Key>(lower: bool, mine: &[K], theirs: &[K], kept: &mut [K]) {
    let length = kept.len();
    let (mine, theirs) = (&mine[..length], &theirs[..length]);
    match lower {
        true => merge(mine, theirs, kept, |step| step, |a, b| a <= b),
        false => merge(mine, theirs, kept, |step| length - 1 - step, |a, b| a >= b),
    }
}

/// Each step of a merge waits for the one before, so several stretches are merged side by side.
/// No branch depends on the keys, since it would be mispredicted.
fn merge<K: Key>(
    mine: &[K],
    theirs: &[K],
    kept: &mut [K],
    index: impl Fn(usize) -> usize,
    goes_first: impl Fn(K, K) -> bool,
) {
    const STRETCHES: usize = 4;
    let mine_among_first = |steps: usize| {
        let (mut low, mut high) = (0, steps);
        while low < high {
            let middle = low.midpoint(high);
            match goes_first(mine[index(middle)], theirs[index(steps - 1 - middle)]) {
                true => low = middle + 1,
                false => high = middle,
            }
        }
        low
    };
    let (length, stretch) = (kept.len(), kept.len() / STRETCHES);
    let mut taken: [usize; STRETCHES] = array::from_fn(|number| mine_among_first(number * stretch));
    let mut advance = |step: usize, taken: &mut usize| {
        let (a, b) = (mine[index(*taken)], theirs[index(step - *taken)]);
        kept[index(step)] = hint::select_unpredictable(goes_first(a, b), a, b);
        *taken += usize::from(goes_first(a, b));
    };
    for step in 0..stretch {
        for (number, taken) in taken.iter_mut().enumerate() {
            advance(number * stretch + step, taken);
        }
    }
    (STRETCHES * stretch..length).for_each(|step| advance(step, &mut taken[STRETCHES - 1]));
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sort::keys::Layout;

    /// Plays all ranks in one process.
    fn sort_on(ranks: Rank, keys: &[u32]) -> Vec<u32> {
        let layout = Layout::new(keys.len() as u64, ranks);
        let sorted_block = |rank| {
            let mut block: Vec<_> = layout.positions(rank).map(|at| keys[at as usize]).collect();
            block.resize(layout.block as usize, u32::PADDING);
            block.sort_unstable();
            block
        };
        let mut blocks: Vec<_> = (0..ranks).map(sorted_block).collect();
        for phase in 0..ranks {
            let sent = blocks.clone();
            for (rank, kept) in (0..).zip(&mut blocks) {
                if let Some(other) = partner(rank, ranks, phase) {
                    keep_half(rank < other, &sent[rank as usize], &sent[other as usize], kept);
                }
            }
        }
        blocks.concat()[..keys.len()].to_vec()
    }

    #[test]
    fn ranks_at_the_ends_sit_out() {
        let partners = |phase| [0, 1, 2].map(|rank| partner(rank, 3, phase));
        assert_eq!(partners(0), [Some(1), Some(0), None]);
        assert_eq!(partners(1), [None, Some(2), Some(1)]);
    }

    #[test]
    fn reversed_keys_cross_every_rank() {
        for (ranks, count) in (1..=9).flat_map(|ranks| (0..40).map(move |count| (ranks, count))) {
            let reversed: Vec<_> = (0..count).rev().collect();
            assert!(sort_on(ranks, &reversed).into_iter().eq(0..count), "{count} keys on {ranks}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn agrees_with_the_standard_sort(
            ranks in 1..=12,
            mut keys in vec(prop_oneof![any::<u32>(), 0..4u32, Just(u32::PADDING)], 0..100),
        ) {
            let sorted = sort_on(ranks, &keys);
            keys.sort();
            prop_assert_eq!(sorted, keys);
        }
    }
}
