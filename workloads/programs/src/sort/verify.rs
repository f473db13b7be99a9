//! Checks a sort from a few words per rank, so that no rank has to hold all keys.

use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use super::keys::Key;
use crate::error::{Result, WorkloadError};
use crate::random::scramble;

const WORDS: usize = 6;

pub struct Digest {
    count: u64,
    in_order: bool,
    first: i64,
    last: i64,
    /// A sum of hashes of the keys, which no permutation changes.
    multiset: u64,
    /// A sum of hashes of the keys with their positions, which the split into blocks does not change.
    sequence: u64,
}

impl Digest {
    pub fn of<K: Key>(keys: &[K], first_position: u64) -> Self {
        let hashes = || keys.iter().map(|&key| scramble(key.into() as u64));
        let placed = hashes().zip(first_position..).map(|(hash, at)| scramble(hash ^ at));
        Self {
            count: keys.len() as u64,
            in_order: keys.is_sorted(),
            first: keys.first().copied().unwrap_or_default().into(),
            last: keys.last().copied().unwrap_or_default().into(),
            multiset: hashes().fold(0, u64::wrapping_add),
            sequence: placed.fold(0, u64::wrapping_add),
        }
    }

    fn of_all_ranks(&self, world: &SimpleCommunicator) -> Vec<Self> {
        let &Self { count, in_order, first, last, multiset, sequence } = self;
        let own: [u64; WORDS] =
            [count, in_order.into(), first as u64, last as u64, multiset, sequence];
        let mut all = vec![0; WORDS * world.size() as usize];
        world.all_gather_into(&own[..], &mut all[..]);
        let decode = |&[count, in_order, first, last, multiset, sequence]: &[u64; WORDS]| Self {
            count,
            in_order: in_order != 0,
            first: first as i64,
            last: last as i64,
            multiset,
            sequence,
        };
        all.as_chunks().0.iter().map(decode).collect()
    }
}

/// Returns the checksum of the sorted sequence.
pub fn checksum(team: &SimpleCommunicator, before: Digest, after: Digest) -> Result<u64> {
    check(&before.of_all_ranks(team), &after.of_all_ranks(team))
        .map_err(|fault| WorkloadError::WrongResult(fault.into()))
}

fn check(before: &[Digest], after: &[Digest]) -> Result<u64, &'static str> {
    let sum = |digests: &[Digest], field: fn(&Digest) -> u64| {
        digests.iter().map(field).fold(0, u64::wrapping_add)
    };
    let ends =
        after.iter().filter(|block| block.count > 0).flat_map(|block| [block.first, block.last]);
    if !after.iter().all(|block| block.in_order) || !ends.is_sorted() {
        Err("the keys are out of order")
    } else if sum(before, |block| block.multiset) != sum(after, |block| block.multiset) {
        Err("keys were lost or changed")
    } else {
        Ok(sum(after, |block| block.sequence))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_result(blocks: &[&[u32]]) -> Result<u64, &'static str> {
        let mut position = 0;
        let digest = |block: &&[u32]| {
            position += block.len() as u64;
            Digest::of(block, position - block.len() as u64)
        };
        check(&[Digest::of(&[5u32, 9, 4, 3], 0)], &blocks.iter().map(digest).collect::<Vec<_>>())
    }

    #[test]
    fn the_checksum_does_not_depend_on_the_blocks() {
        let whole = check_result(&[&[3, 4, 5, 9]]).unwrap();
        assert_eq!(check_result(&[&[3], &[], &[4, 5, 9], &[]]), Ok(whole));
    }

    #[test]
    fn disorder_is_found_within_and_between_blocks() {
        assert_eq!(check_result(&[&[3, 5, 4, 9]]), Err("the keys are out of order"));
        assert_eq!(check_result(&[&[3, 5], &[], &[4, 9]]), Err("the keys are out of order"));
    }

    #[test]
    fn other_keys_are_found_even_with_the_same_sum() {
        assert_eq!(check_result(&[&[3, 4], &[6, 8]]), Err("keys were lost or changed"));
        assert_eq!(check_result(&[&[3, 4], &[5]]), Err("keys were lost or changed"));
    }
}
