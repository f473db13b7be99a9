//! The one pass over the `calls` table.

use std::ops::RangeInclusive;

use rankscope_query::names::Names;
use rankscope_query::seconds;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::calls;
use rankscope_trace::{Category, Name, Rank, RankInfo, TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::functions::{CallSum, SiteSums};
use crate::ranks::RankTally;
use crate::spread::RankTimes;

view! {
    Call of calls {
        rank, thread, function, start_ns, duration_ns, count, span_ns, bytes, peer, site, depth,
        call, comm, cpu_ns, context_switches, instructions, cycles,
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
pub struct CallSums {
    pub sites: SiteSums,
    pub functions: RankTimes<Name>,
    pub comms: FxHashMap<u32, CallSum>,
    pub unfinished: Vec<UnfinishedCall>,
    pub selected: SelectedCalls,
}

/// A function, a site and a communicator.
type Key = (Name, Option<u32>, Option<u32>);

impl CallSums {
    pub fn add(&mut self, rank: Rank, (function, site, comm): Key, sum: CallSum) {
        self.sites.entry((function, site)).or_default().add(sum);
        self.functions.add(function, rank, sum.time_ns);
        if let Some(comm) = comm {
            self.comms.entry(comm).or_default().add(sum);
        }
    }
}

/// Runs of calls' numbers, in the table's order. Empty unless something was selected.
#[derive(Default)]
pub struct SelectedCalls(Vec<(Rank, RangeInclusive<u64>)>);

impl SelectedCalls {
    fn push(&mut self, rank: Rank, call: u64) {
        match self.0.last_mut() {
            Some((last, run)) if *last == rank && run.end().checked_add(1) == Some(call) => {
                *run = *run.start()..=call;
            }
            _ => self.0.push((rank, call..=call)),
        }
    }

    pub fn has(&self, rank: Rank, call: u64) -> bool {
        let at = self.0.partition_point(|(other, run)| (*other, *run.end()) < (rank, call));
        self.0.get(at).is_some_and(|(other, run)| *other == rank && run.contains(&call))
    }
}

#[derive(Default)]
struct ChunkSums {
    unfinished: Vec<UnfinishedCall>,
    selected: SelectedCalls,
    ranks: Vec<RankSums>,
}

/// Of consecutive calls of a rank.
#[derive(Default)]
struct RankSums {
    rank: Rank,
    calls: u64,
    sums: FxHashMap<Key, CallSum>,
    /// The start and duration of each that counts as MPI time.
    in_mpi: Vec<(i64, Option<i64>)>,
}

/// The last calls at a site, which are not yet among the sums.
type Recent = (Key, CallSum, Category);
const RECENT_SITES: usize = 32;

impl RankSums {
    fn settle(&mut self, recent: &mut Option<Recent>) {
        if let Some((key, sum, _)) = recent.take() {
            self.sums.entry(key).or_default().add(sum);
        }
    }
}

pub fn sum(
    folder: &TraceFolder,
    names: &Names,
    scope: &Scope,
    ranks: &mut [RankTally],
) -> Result<CallSums> {
    let table = folder.table::<Call>()?.only_if(scope.selected.is_some(), calls::call);
    let table = table.with_chunks(|chunk| {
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
    let mut all = CallSums::default();
    table.fold_chunks(digest, |sums| {
        all.unfinished.extend(sums.unfinished);
        all.selected.0.extend(sums.selected.0);
        for RankSums { rank, calls, sums, in_mpi } in sums.ranks {
            sums.into_iter().for_each(|(key, sum)| all.add(rank, key, sum));
            if let Some(tally) = ranks.get_mut(rank.index()) {
                tally.add(calls, &in_mpi);
            }
        }
    })?;
    Ok(all)
}

impl ChunkSums {
    /// The calls are of one rank.
    fn add(&mut self, calls: &[Call], info: Option<&RankInfo>, names: &Names, scope: &Scope) {
        // Its totals have the later calls.
        let totals_from_ns = info.and_then(|info| info.totals_from_ns).unwrap_or(i64::MAX);
        let log_end_ns = |start_ns: i64| info.map_or(start_ns, |info| info.to_ns.max(start_ns));
        let mask = scope.selected.as_ref().map(|_| scope.mask(calls[0].rank));
        let earlier = self.ranks.pop_if(|last| last.rank == calls[0].rank);
        let mut own = RankSums { rank: calls[0].rank, ..earlier.unwrap_or_default() };
        let mut recent: [Option<Recent>; RECENT_SITES] = [None; _];
        for call @ &Call { rank, thread, function, start_ns, duration_ns, peer, .. } in calls {
            let end_ns = call.end_ns().unwrap_or(i64::MAX);
            if mask.is_some_and(|mask| !mask.touches(start_ns, end_ns)) {
                continue;
            }
            if mask.is_some() {
                self.selected.push(rank, call.call);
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
                let key = (function, call.site, call.comm);
                let recent = &mut recent[call.site.unwrap_or(0) as usize % RECENT_SITES];
                if recent.is_none_or(|known| known.0 != key) {
                    own.settle(recent);
                    *recent = Some((key, CallSum::default(), names.category(function)));
                }
                let Some((_, so_far, category)) = recent else { continue };
                so_far.add(sum);
                own.calls = own.calls.saturating_add(call.count);
                if call.depth == 0 && *category != Category::Lifecycle {
                    own.in_mpi.push((start_ns, duration_ns));
                }
            }
        }
        recent.iter_mut().for_each(|recent| own.settle(recent));
        self.ranks.push(own);
    }
}
