//! The nearest call that passes a filter, on any thread.

use std::sync::Mutex;

use rankscope_trace::{Chunk, TraceError};
use rayon::prelude::*;

use super::store::lock;
use super::{Position, Timeline};
use rankscope_query::filter::{self, Filter};
use rankscope_query::selection::RankSet;

impl Timeline {
    /// In the order of start, then lane: the first after `from`, or the last before it.
    pub fn search(
        &self,
        filter: &Filter,
        shown: Option<&RankSet>,
        from: Position,
        forwards: bool,
    ) -> Result<Option<Position>, TraceError> {
        let sign = if forwards { 1 } else { -1 };
        let order = |(lane, time_ns): Position| (sign * i128::from(time_ns), sign * lane as i128);
        let columns = [&["rank", "thread", "start_ns"][..], &filter::COLUMNS].concat();
        let ends = |chunk: &Chunk| {
            let [a, b] =
                [*chunk.times_ns.start(), *chunk.times_ns.end()].map(|ns| order((0, ns)).0);
            (a.min(b), a.max(b))
        };
        let mut chunks: Vec<_> = self
            .call_table
            .chunks()
            .iter()
            .filter(|chunk| ends(chunk).1 >= order(from).0)
            .collect();
        chunks.sort_by_key(|chunk| ends(chunk).0);
        let best = Mutex::new(None::<Position>);
        chunks.into_iter().par_bridge().try_for_each(|chunk| {
            if lock(&best).is_some_and(|best| order(best).0 < ends(chunk).0) {
                return Ok(());
            }
            let mut matcher = filter.matcher(&self.names);
            self.call_table.scan_chunk(chunk, Some(&columns), |calls| {
                let is_shown = |rank| {
                    [shown, filter.ranks.as_ref()].into_iter().flatten().all(|it| it.contains(rank))
                };
                let found =
                    calls.iter().filter(|call| matcher.passes(call) && is_shown(call.rank.0));
                let found = found.filter_map(|it| {
                    Some((self.lanes.of_rank(it.rank).nth(it.thread as usize)?, it.start_ns))
                });
                let nearest =
                    found.filter(|&it| order(it) > order(from)).min_by_key(|&it| order(it));
                let mut best = lock(&best);
                *best = best.iter().copied().chain(nearest).min_by_key(|&it| order(it));
            })
        })?;
        Ok(*lock(&best))
    }
}
