//! The nearest call that passes a filter, on any thread.

use std::sync::Mutex;

use rankscope_query::filter::Filter;
use rankscope_query::selection::RankSet;
use rankscope_trace::{Chunk, view};
use rayon::prelude::*;

use crate::store::lock;
use crate::{Position, Result, Timeline};

view! { Call of calls { rank, thread, start_ns, function, site, duration_ns, bytes, peer, tag } }

impl Timeline {
    /// In the order of start, then lane: the first after `from`, or the last before it.
    pub fn search(
        &self,
        filter: &Filter,
        shown: Option<&RankSet>,
        from: Position,
        forwards: bool,
    ) -> Result<Option<Position>> {
        let sign = if forwards { 1 } else { -1 };
        let order = |&(lane, time_ns): &Position| (sign * i128::from(time_ns), sign * lane as i128);
        let ends = |chunk: &Chunk| {
            let [a, b] =
                [chunk.times_ns.start(), chunk.times_ns.end()].map(|&ns| order(&(0, ns)).0);
            (a.min(b), a.max(b))
        };
        let is_shown = |rank| filter.has_rank(rank) && shown.is_none_or(|set| set.contains(rank.0));
        let position = |call: &Call| {
            Some((self.lanes.of_rank(call.rank).nth(call.thread as usize)?, call.start_ns))
        };
        let table = self.call_table.view::<Call>();
        let ahead = table.chunks().iter().filter(|chunk| ends(chunk).1 >= order(&from).0);
        let mut chunks = Vec::from_iter(ahead);
        chunks.sort_by_key(|chunk| ends(chunk).0);
        let best = Mutex::new(None::<Position>);
        chunks.into_iter().par_bridge().try_for_each(|chunk| {
            if lock(&best).is_some_and(|best| order(&best).0 < ends(chunk).0) {
                return Ok(());
            }
            let mut matcher = filter.matcher(&self.names);
            table.for_each_batch(chunk, |calls| {
                let found =
                    calls.iter().filter(|&call| matcher.passes(call) && is_shown(call.rank));
                let ahead = found.filter_map(position).filter(|found| order(found) > order(&from));
                let nearest = ahead.min_by_key(order);
                let mut best = lock(&best);
                *best = best.into_iter().chain(nearest).min_by_key(order);
            })
        })?;
        Ok(*lock(&best))
    }
}
