//! Point-to-point traffic, in all and by pair of ranks.

use rankscope_query::selection::Scope;
use rankscope_trace::rows::{Matching, messages};
use rankscope_trace::{Rank, TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;

view! { Message of messages { src, dst, comm, bytes, matching, send_ns } }

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    pub count: u64,
    pub bytes: u64,
}

impl Traffic {
    pub(super) fn add(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct MessageTotals {
    #[serde(flatten)]
    pub traffic: Traffic,
    /// Sends without a receive, and receives without a send.
    pub unmatched: u64,
    pub uncertain: u64,
    pub untraced: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct PairRow {
    pub src: Rank,
    pub dst: Rank,
    #[serde(flatten)]
    pub traffic: Traffic,
}

type ByCommunicator = FxHashMap<u32, Traffic>;

/// The pairs are sorted by source, then destination.
pub fn sum(
    trace: &TraceFolder,
    scope: &Scope,
) -> Result<(MessageTotals, Vec<PairRow>, ByCommunicator)> {
    let is_selected = |&Message { src, dst, send_ns, .. }: &Message| {
        (scope.has(src) || scope.has(dst)) && scope.mask(src).touches(send_ns, send_ns)
    };
    let table = trace.table::<Message>()?.only_if(scope.selected.is_some(), messages::send_ns);
    let digest = |chunk: &_| {
        let mut sums = FxHashMap::<_, Traffic>::default();
        table.for_each_in(
            chunk,
            |message @ &Message { src, dst, comm, matching, bytes, .. }| {
                if scope.selected.is_none() || is_selected(message) {
                    sums.entry((src, dst, comm, matching))
                        .or_default()
                        .add(Traffic { count: 1, bytes });
                }
            },
        )?;
        Ok(sums)
    };
    let mut totals = MessageTotals::default();
    let mut pairs = FxHashMap::<_, Traffic>::default();
    let mut comms = ByCommunicator::default();
    table.fold_chunks(digest, |sums| {
        for ((src, dst, comm, matching), traffic) in sums {
            comms.entry(comm).or_default().add(traffic);
            pairs.entry((src, dst)).or_default().add(traffic);
            totals.traffic.add(traffic);
            match matching {
                Matching::Matched => {}
                Matching::Uncertain => totals.uncertain += traffic.count,
                Matching::Unmatched => totals.unmatched += traffic.count,
                Matching::Untraced => totals.untraced += traffic.count,
            }
        }
    })?;
    // Those have no row, and so no time or rank to select by.
    if scope.selected.is_none() {
        totals.unmatched = totals.unmatched.saturating_add(trace.meta().receives_without_send);
    }

    let mut pairs: Vec<_> =
        pairs.into_iter().map(|((src, dst), traffic)| PairRow { src, dst, traffic }).collect();
    pairs.sort_unstable_by_key(|pair| (pair.src, pair.dst));
    Ok((totals, pairs, comms))
}
