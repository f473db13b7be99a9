//! The one pass over the `calls` table.

use rankscope_trace::rows::{Call, SiteFrame};
use rankscope_trace::{Category, Label, Rank, Trace, TraceError};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::functions::Totals;
use super::ranks::RankTally;
use super::{Names, fold_chunks, seconds};

const COLUMNS: &[&str] = &[
    "rank",
    "thread",
    "function",
    "start_ns",
    "duration_ns",
    "count",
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

pub fn sum(trace: &Trace, names: &Names, ranks: &mut [RankTally]) -> Result<CallSums, TraceError> {
    let table = trace.table::<Call>()?;
    let digest = |chunk: &_| {
        let (mut sums, mut runs) = (CallSums::default(), Vec::new());
        table.scan_chunk(chunk, Some(COLUMNS), |calls| {
            calls.iter().for_each(|call| sums.add(call, names));
            runs.extend(calls.chunk_by(|a, b| a.rank == b.rank).map(|run| rank_run(run, names)));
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
    fn add(&mut self, call: &Call, names: &Names) {
        self.totals.entry((call.function, call.site)).or_default().add(Totals::of(call));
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

fn rank_run(calls: &[Call], names: &Names) -> RankRun {
    let counts =
        |call: &&Call| call.depth == 0 && names.category(call.function) != Category::Lifecycle;
    RankRun {
        rank: calls[0].rank,
        calls: calls.iter().map(|call| call.count).fold(0, u64::saturating_add),
        in_mpi: calls.iter().filter(counts).map(|call| (call.start_ns, call.duration_ns)).collect(),
    }
}
