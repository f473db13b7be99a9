//! Point-to-point traffic, in all and by pair of ranks.

use rankscope_trace::rows::{Matching, Message};
use rankscope_trace::{Rank, Trace, TraceError};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Scope, fold_chunks};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Traffic {
    pub count: u64,
    pub bytes: u64,
}

impl Traffic {
    pub(super) fn add(&mut self, other: Self) {
        self.count += other.count;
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

/// The pairs are sorted by source, then destination.
pub fn sum(trace: &Trace, scope: &Scope) -> Result<(MessageTotals, Vec<PairRow>), TraceError> {
    let columns = ["src", "dst", "bytes", "matching", "send_ns"];
    let columns = &columns[..if scope.selected.is_some() { 5 } else { 4 }];
    let is_selected = |it: &&Message| {
        scope.selected.is_none()
            || ((scope.has(it.src) || scope.has(it.dst))
                && scope.mask(it.src).touches(it.send_ns, it.send_ns))
    };
    let table = trace.table::<Message>()?;
    let digest = |chunk: &_| {
        let mut sums = FxHashMap::<_, Traffic>::default();
        table.scan_chunk(chunk, Some(columns), |messages| {
            for &Message { src, dst, matching, bytes, .. } in messages.iter().filter(is_selected) {
                sums.entry((src, dst, matching)).or_default().add(Traffic { count: 1, bytes });
            }
        })?;
        Ok(sums)
    };
    let mut totals = MessageTotals::default();
    let mut pairs = FxHashMap::<_, Traffic>::default();
    fold_chunks(&table, digest, |sums| {
        for ((src, dst, matching), traffic) in sums {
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
    Ok((totals, pairs))
}
