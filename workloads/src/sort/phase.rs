//! One phase of the sort, without the communication.

use mpi::Rank;

use super::keys::Key;

/// Even phases pair the ranks (0, 1), (2, 3), …, and odd phases (1, 2), (3, 4), ….
pub fn partner(rank: Rank, ranks: Rank, phase: i32) -> Option<Rank> {
    let partner = if rank % 2 == phase % 2 { rank + 1 } else { rank - 1 };
    (0..ranks).contains(&partner).then_some(partner)
}

/// Fills `kept` with the lower or the upper half of two sorted blocks. All three are equally long,
/// so neither block runs out. The loops have no branch on the keys, which would be mispredicted.
pub fn keep_half(lower: bool, mine: &[Key], theirs: &[Key], kept: &mut [Key]) {
    if lower {
        let (mut next_mine, mut next_theirs) = (0, 0);
        for slot in kept {
            let (a, b) = (mine[next_mine], theirs[next_theirs]);
            *slot = a.min(b);
            next_mine += usize::from(a <= b);
            next_theirs += usize::from(a > b);
        }
    } else {
        let (mut left_mine, mut left_theirs) = (mine.len(), theirs.len());
        for slot in kept.iter_mut().rev() {
            let (a, b) = (mine[left_mine - 1], theirs[left_theirs - 1]);
            *slot = a.max(b);
            left_mine -= usize::from(a >= b);
            left_theirs -= usize::from(a < b);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sort::keys::{Layout, PADDING};

    /// Plays all ranks in one process.
    fn sort_on(ranks: Rank, keys: &[Key]) -> Vec<Key> {
        let layout = Layout::new(keys.len() as u64, ranks);
        let sorted_block = |rank| {
            let mut block: Vec<_> = layout.positions(rank).map(|at| keys[at as usize]).collect();
            block.resize(layout.block as usize, PADDING);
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
            mut keys in vec(prop_oneof![any::<Key>(), 0..4u32, Just(PADDING)], 0..100),
        ) {
            let sorted = sort_on(ranks, &keys);
            keys.sort();
            prop_assert_eq!(sorted, keys);
        }
    }
}
