//! Cuts the table of calls into tasks.

use std::ops::Range;

use rankscope_trace::{Chunk, Rank};
use rankscope_work::Task;

/// A chunk that two batches share is decoded twice, so a batch has many.
const LEAST_CHUNKS: usize = 12;
const MOST_BATCHES: usize = 256;

pub struct Batch {
    pub ranks: Range<u32>,
    /// The chunk in which it takes over its first rank from the batch before.
    pub resumes_in: Option<usize>,
    /// The chunk in which it hands its last rank on.
    pub stops_in: Option<usize>,
}

impl Batch {
    /// Together they have all ranks. `others` are the chunks of another table that may be large.
    pub fn all(
        calls: &[Chunk],
        others: &[Chunk],
        ranks: u32,
        can_divide: impl Fn(Rank) -> bool,
    ) -> Vec<Self> {
        let step = (calls.len() + others.len()).div_ceil(MOST_BATCHES).max(LEAST_CHUNKS);
        let first_rank = |chunk: &Chunk| chunk.ranks.start().0.min(ranks);
        let mut bounds = vec![(0, None), (ranks, None)];
        bounds.extend(others.iter().step_by(step).map(|chunk| (first_rank(chunk), None)));
        for (number, chunk) in calls.iter().enumerate().step_by(step) {
            let rank = Rank(first_rank(chunk));
            let is_inside = number > 0
                && [number - 1, number].iter().all(|&at| calls[at].ranks == (rank..=rank));
            bounds.push((
                rank.0,
                (is_inside && rank.0 < ranks && can_divide(rank)).then_some(number),
            ));
        }
        bounds.sort_unstable();
        bounds.dedup();
        let batch = |pair: &[(u32, Option<usize>)]| Self {
            ranks: pair[0].0..pair[1].0 + u32::from(pair[1].1.is_some()),
            resumes_in: pair[0].1,
            stops_in: pair[1].1,
        };
        bounds.windows(2).map(batch).collect()
    }

    /// With their numbers. It needs those from `stops_in` on only until it can stop.
    pub fn chunks<'a>(&self, calls: &'a [Chunk]) -> impl Iterator<Item = (usize, &'a Chunk)> {
        let later = calls.iter().enumerate().skip(self.resumes_in.unwrap_or(0));
        later.filter(|(_, chunk)| chunk.may_hold(&self.ranks))
    }

    pub fn task(&self, calls: &[Chunk]) -> Task {
        let own = self.chunks(calls).take_while(|&(number, _)| Some(number) != self.stops_in);
        Task::weighing(own.count() as u64)
    }
}
