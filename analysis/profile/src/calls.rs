//! The one pass over the `calls` table.

use rankscope_trace::rows::{Call, SiteFrame};
use rankscope_trace::{Category, Chunk, Label, Rank, Trace, TraceError};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::functions::Totals;
use super::ranks::RankTally;
use super::{Names, Scope, fold_chunks, seconds};

const COLUMNS: &[&str] = &[
    "rank",
    "thread",
    "function",
    "start_ns",
    "duration_ns",
    "count",
    "span_ns",
    "bytes",
    "peer",
    "site",
    "depth",
    "cpu_ns",
    "context_switches",
    "instructions",
    "cycles",
];

/// A call that never returned.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct UnfinishedCall {
    pub rank: Rank,
    pub thread: u32,
    pub function: Label,
    /// A world rank, or [`rankscope_trace::rows::ANY`].
    pub peer: Option<i32>,
    pub site: Option<String>,
    /// When it was entered, from the start of the run.
    pub since_s: f64,
}

#[derive(Default)]
pub struct CallSums {
    /// By function and site id.
    pub totals: FxHashMap<(Label, Option<u32>), Totals>,
    pub unfinished: Vec<UnfinishedCall>,
}

/// What [`RankTally`] needs of consecutive calls of one rank.
struct RankRun {
    rank: Rank,
    calls: u64,
    /// The start and duration of each call that counts as MPI time.
    in_mpi: Vec<(i64, Option<i64>)>,
}

pub fn sum(
    trace: &Trace,
    names: &Names,
    scope: &Scope,
    ranks: &mut [RankTally],
) -> Result<CallSums, TraceError> {
    let table = trace.table::<Call>()?;
    let digest = |chunk: &Chunk| {
        let (mut sums, mut runs) = (CallSums::default(), Vec::new());
        if *chunk.times_ns.start() >= scope.window.end_ns && scope.selected.is_some() {
            return Ok((sums, runs));
        }
        table.scan_chunk(chunk, Some(COLUMNS), |calls| {
            for calls in
                calls.chunk_by(|a, b| a.rank == b.rank).filter(|calls| scope.has(calls[0].rank))
            {
                let mut run = RankRun { rank: calls[0].rank, calls: 0, in_mpi: Vec::new() };
                let mask = scope.mask(run.rank);
                let info = trace.meta().ranks.get(run.rank.index());
                let totals_from_ns = info.and_then(|info| info.totals_from_ns).unwrap_or(i64::MAX);
                for call in calls {
                    let end_ns = call.end_ns().unwrap_or(i64::MAX);
                    if scope.selected.is_none() || mask.touches(call.start_ns, end_ns) {
                        let part = |ns| {
                            if scope.selected.is_some() {
                                mask.share_of(ns, call.start_ns, end_ns)
                            } else {
                                ns
                            }
                        };
                        sums.note_if_unfinished(call, names);
                        // The totals have the others.
                        if call.start_ns < totals_from_ns {
                            sums.add(call, call.duration_ns.map_or(0, part));
                            run.add(call, names);
                        }
                    }
                }
                runs.push(run);
            }
        })?;
        Ok((sums, runs))
    };
    let mut all = CallSums::default();
    fold_chunks(&table, digest, |(sums, runs)| {
        for (key, totals) in sums.totals {
            all.totals.entry(key).or_default().add(totals);
        }
        all.unfinished.extend(sums.unfinished);
        for run in runs {
            if let Some(tally) = ranks.get_mut(run.rank.index()) {
                tally.add(run.calls, &run.in_mpi);
            }
        }
    })?;
    Ok(all)
}

impl CallSums {
    fn add(&mut self, call: &Call, time_ns: i64) {
        self.totals.entry((call.function, call.site)).or_default().add(Totals::of(call, time_ns));
    }

    fn note_if_unfinished(&mut self, call: &Call, names: &Names) {
        if call.duration_ns.is_none() {
            self.unfinished.push(UnfinishedCall {
                rank: call.rank,
                thread: call.thread,
                function: call.function,
                peer: call.peer,
                site: names.frame(call.site).as_ref().map(SiteFrame::location),
                since_s: seconds(call.start_ns),
            });
        }
    }
}

impl RankRun {
    fn add(&mut self, call: &Call, names: &Names) {
        self.calls = self.calls.saturating_add(call.count);
        if call.depth == 0 && names.category(call.function) != Category::Lifecycle {
            self.in_mpi.push((call.start_ns, call.duration_ns));
        }
    }
}
