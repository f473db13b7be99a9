//! Which keys go to which rank. Keys that equal a splitter have a bucket of their own, which can be
//! cut anywhere, so duplicates do not pile up on one rank.

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::random::Random;

/// From each rank. A share then misses its size by about 2%.
const SAMPLES: usize = 2048;

/// Bucket `2 i` has the keys between splitters `i - 1` and `i`, and `2 i + 1` those equal to the latter.
pub struct Splitters {
    /// One fewer than there are ranks, rising; neighbours may be equal.
    pub keys: Vec<u32>,
}

pub fn sum_of_earlier(team: &SimpleCommunicator, own: &[u64]) -> Vec<u64> {
    let mut sums = vec![0; own.len()];
    team.scan_into(own, &mut sums[..], SystemOperation::sum());
    sums.iter().zip(own).map(|(sum, own)| sum - own).collect()
}

impl Splitters {
    /// `block` is the most keys that a rank has.
    pub fn sample(team: &SimpleCommunicator, keys: &[u32], block: u64) -> Self {
        let ranks = team.size() as usize;
        let samples = SAMPLES.min(block as usize).max(1);
        let mut random = Random(team.rank() as u64);
        // One from each stretch of the block. A short block leaves some out, as -1.
        let bound = |stretch: usize| stretch * block as usize / samples;
        let sample = |stretch| {
            let length = bound(stretch + 1) - bound(stretch);
            keys.get(bound(stretch) + random.below(length.max(1))).map_or(-1, |&key| i64::from(key))
        };
        let own = Vec::from_iter((0..samples).map(sample));
        let mut all = vec![0_i64; samples * ranks];
        team.all_gather_into(&own[..], &mut all[..]);
        all.retain(|&key| key >= 0);
        all.sort_unstable();
        let splitter = |rank| all.get(rank * all.len() / ranks).map_or(0, |&key| key as u32);
        Self { keys: (1..ranks).map(splitter).collect() }
    }

    pub fn buckets(&self) -> usize {
        2 * self.keys.len() + 1
    }

    pub fn bucket_of(&self, key: u32) -> u32 {
        let below = self.keys.partition_point(|&splitter| splitter < key);
        2 * below as u32 + u32::from(self.keys.get(below) == Some(&key))
    }

    /// Where each rank's part of the split keys begins, and their end.
    pub fn cuts(&self, team: &SimpleCommunicator, offsets: &[usize]) -> Vec<usize> {
        let own = Vec::from_iter(offsets.iter().map(|&offset| offset as u64));
        let earlier = sum_of_earlier(team, &own);
        let mut all = vec![0; own.len()];
        team.all_reduce_into(&own[..], &mut all[..], SystemOperation::sum());
        let cut = |(rank, &splitter): (u64, &u32)| {
            let even = all[own.len() - 1] * rank / team.size() as u64;
            let equal = self.bucket_of(splitter) as usize;
            let first_own = all[equal] + earlier[equal + 1] - earlier[equal];
            (own[equal] + even.saturating_sub(first_own)).min(own[equal + 1]) as usize
        };
        let between = (1..).zip(&self.keys).map(cut);
        [0].into_iter().chain(between).chain(offsets.last().copied()).collect()
    }
}
