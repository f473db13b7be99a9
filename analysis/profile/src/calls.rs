//! The one pass over the `calls` table.

use rankscope_query::names::Names;
use rankscope_query::seconds;
use rankscope_query::selection::Scope;
use rankscope_trace::{Category, Name, Rank, RankInfo, TraceFolder, view};
use serde::Serialize;

use crate::Result;
use crate::functions::{CallSum, SiteSums};
use crate::ranks::RankTally;

view! {
    Call of calls {
        rank, thread, function, start_ns, duration_ns, count, span_ns, bytes, peer, site, depth,
        cpu_ns, context_switches, instructions, cycles,
    } with end_ns
}

/// A call that never returned.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UnfinishedCall {
    pub rank: Rank,
    pub thread: u32,
    pub function: Name,
    /// A world rank, or [`rankscope_trace::rows::ANY`].
    pub peer: Option<i32>,
    pub site: Option<String>,
    /// When it was entered, from the start of the run.
    pub since_s: f64,
    /// From then until its rank's log ends.
    pub at_least_s: f64,
}

#[derive(Default)]
struct ChunkSums {
    sites: SiteSums,
    unfinished: Vec<UnfinishedCall>,
    /// For consecutive calls of a rank: their number, and the start and duration of each that
    /// counts as MPI time.
    ranks: Vec<(Rank, u64, InMpi)>,
}

type InMpi = Vec<(i64, Option<i64>)>;

pub fn sum(
    folder: &TraceFolder,
    names: &Names,
    scope: &Scope,
    ranks: &mut [RankTally],
) -> Result<(SiteSums, Vec<UnfinishedCall>)> {
    let table = folder.table::<Call>()?.with_chunks(|chunk| {
        scope.selected.is_none() || *chunk.times_ns.start() < scope.window.end_ns
    });
    let digest = |chunk: &_| {
        let mut sums = ChunkSums::default();
        table.for_each_batch(chunk, |calls| {
            let by_rank = calls.chunk_by(|a, b| a.rank == b.rank);
            for calls in by_rank.filter(|calls| scope.has(calls[0].rank)) {
                let info = folder.meta().ranks.get(calls[0].rank.index());
                sums.add(calls, info, names, scope);
            }
        })?;
        Ok(sums)
    };
    let (mut sites, mut unfinished) = (SiteSums::default(), Vec::new());
    table.fold_chunks(digest, |sums| {
        sums.sites.into_iter().for_each(|(key, sum)| sites.entry(key).or_default().add(sum));
        unfinished.extend(sums.unfinished);
        for (rank, calls, in_mpi) in sums.ranks {
            if let Some(tally) = ranks.get_mut(rank.index()) {
                tally.add(calls, &in_mpi);
            }
        }
    })?;
    Ok((sites, unfinished))
}

impl ChunkSums {
    /// The calls are of one rank.
    fn add(&mut self, calls: &[Call], info: Option<&RankInfo>, names: &Names, scope: &Scope) {
        // Its totals have the later calls.
        let totals_from_ns = info.and_then(|info| info.totals_from_ns).unwrap_or(i64::MAX);
        let log_end_ns = |start_ns: i64| info.map_or(start_ns, |info| info.to_ns.max(start_ns));
        let mask = scope.selected.as_ref().map(|_| scope.mask(calls[0].rank));
        let (mut count, mut in_mpi) = (0_u64, Vec::new());
        for call @ &Call { rank, thread, function, start_ns, duration_ns, peer, .. } in calls {
            let end_ns = call.end_ns().unwrap_or(i64::MAX);
            if mask.is_some_and(|mask| !mask.touches(start_ns, end_ns)) {
                continue;
            }
            if duration_ns.is_none() {
                let site = names.frame(call.site).map(|frame| frame.location());
                let since_s = seconds(start_ns);
                let at_least_s = seconds(log_end_ns(start_ns).saturating_sub(start_ns));
                let call =
                    UnfinishedCall { rank, thread, function, peer, site, since_s, at_least_s };
                self.unfinished.push(call);
            }
            if start_ns < totals_from_ns {
                let selected = |ns| mask.map_or(ns, |mask| mask.share_of(ns, start_ns, end_ns));
                let until_log_ends = || scope.mask(rank).overlap(start_ns, log_end_ns(start_ns));
                let sum = CallSum {
                    calls: call.count,
                    time_ns: duration_ns.map_or_else(until_log_ends, selected),
                    has_unfinished: duration_ns.is_none(),
                    bytes: call.bytes,
                    counters: call.into(),
                };
                self.sites.entry((function, call.site)).or_default().add(sum);
                count = count.saturating_add(call.count);
                if call.depth == 0 && names.category(function) != Category::Lifecycle {
                    in_mpi.push((start_ns, duration_ns));
                }
            }
        }
        self.ranks.push((calls[0].rank, count, in_mpi));
    }
}
