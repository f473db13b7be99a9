//! Where the time and the bytes went: totals by function, call site, region, rank and pair.

mod calls;
mod counters;
mod functions;
mod matrix;
mod messages;
mod names;
mod ranks;
mod regions;
mod scan;

use rankscope_trace::{Host, Trace, TraceError};
use serde::Serialize;

pub use calls::UnfinishedCall;
pub use counters::Counters;
pub use functions::{Cost, FunctionRow, SiteRow};
pub use matrix::Matrix;
pub use messages::{MessageTotals, PairRow, Traffic};
pub(crate) use names::Names;
pub use ranks::RankRow;
use ranks::RankTally;
pub use regions::RegionRow;
pub(crate) use scan::fold_chunks;

/// Serialised, this is the output of `summary --json`: users' scripts depend on the names.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Profile {
    pub format_version: u32,
    pub programs: Vec<String>,
    pub ranks: usize,
    pub complete: bool,
    pub duration_s: f64,
    /// [`RankRow::mpi_share`] of all ranks together.
    pub mpi_share: Option<f64>,
    pub functions: Vec<FunctionRow>,
    pub sites: Vec<SiteRow>,
    pub regions: Vec<RegionRow>,
    pub per_rank: Vec<RankRow>,
    pub messages: MessageTotals,
    pub pairs: Vec<PairRow>,
    pub never_returned: Vec<UnfinishedCall>,
    pub clocks: Vec<ClockRow>,
    pub warnings: Vec<String>,
}

/// A host's [`rankscope_trace::ClockFit`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClockRow {
    pub host: String,
    pub offset_s: f64,
    pub drift_ppm: f64,
    pub uncertainty_s: Option<f64>,
}

impl Profile {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let meta = trace.meta();
        let names = Names::of(trace)?;
        let mut tallies: Vec<_> =
            meta.ranks.iter().map(|info| RankTally::new(meta, info)).collect();
        let sums = calls::sum(trace, &names, &mut tallies)?;
        let regions = regions::rows(trace, &mut tallies)?;
        let (functions, sites) = functions::rows(&sums, &names);
        let (messages, pairs) = messages::sum(trace)?;
        let per_rank = ranks::rows(meta, &tallies);
        Ok(Self {
            format_version: meta.format_version,
            programs: meta.programs.clone(),
            ranks: meta.ranks.len(),
            complete: meta.complete,
            duration_s: seconds(meta.duration_ns()),
            mpi_share: ranks::overall_share(&per_rank),
            functions,
            sites,
            regions,
            per_rank,
            messages,
            pairs,
            never_returned: sums.unfinished,
            clocks: meta.hosts.iter().map(ClockRow::of).collect(),
            warnings: meta.warnings.clone(),
        })
    }
}

impl ClockRow {
    fn of(host: &Host) -> Self {
        Self {
            host: host.name.clone(),
            offset_s: seconds(host.clock.offset_ns),
            drift_ppm: host.clock.drift_ppm,
            uncertainty_s: host.clock.uncertainty_ns.map(seconds),
        }
    }
}

fn seconds(ns: i64) -> f64 {
    ns as f64 / 1e9
}
