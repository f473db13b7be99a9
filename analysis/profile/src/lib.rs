//! Where the time and the bytes went: totals by function, call site, region, file,
//! communicator, rank and pair.

mod call_paths;
mod calls;
pub mod code;
mod collectives;
mod communicators;
mod counters;
pub mod crowding;
pub mod devices;
mod files;
mod functions;
pub mod histogram;
mod matrix;
mod messages;
mod ranks;
mod regions;
mod spread;
mod totals;

use rankscope_graph::communicators::Communicators;
use rankscope_query::names::Names;
use rankscope_query::seconds;
use rankscope_query::selection::{Scope, Selected};
use rankscope_trace::{ClockFit, Host, Rank, RankInfo, TraceError, TraceFolder, Warning};
use serde::Serialize;

pub use call_paths::{PathRow, Step};
pub use calls::UnfinishedCall;
use code::Code;
pub use collectives::{Collectives, FlowRow};
pub use communicators::CommunicatorRow;
pub use counters::Counters;
use crowding::Crowding;
use devices::Devices;
pub use files::{FileRow, SizeRow};
pub use functions::{Cost, FunctionRow, SiteRow};
pub use matrix::{Matrix, Transfers};
pub use messages::{MessageTotals, PairRow, Traffic};
pub use ranks::RankRow;
use ranks::RankTally;
pub use regions::RegionRow;
pub use spread::Spread;

type Result<T, E = TraceError> = std::result::Result<T, E>;

/// Serialised, this is the output of `summary --json`: users' scripts depend on the names.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Profile {
    pub format_version: u32,
    pub programs: Vec<String>,
    /// `MPI` or `PVM`.
    #[serde(skip)]
    pub library_kind: &'static str,
    pub ranks: usize,
    pub complete: bool,
    pub filtered: bool,
    /// Recorded with `--profile`, so there are no pairs, and no message was matched.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub profile_only: bool,
    /// The times come from `predict` or `simulate`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub predicted: bool,
    /// When the first rank's log had used its share of the disk. The pairs end there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub totals_from_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selection: Option<Selected>,
    pub duration_s: f64,
    /// [`RankRow::mpi_share`] of all ranks together.
    pub mpi_share: Option<f64>,
    /// Known only for the whole run, and so not under a selection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crowding: Option<Crowding>,
    /// From `MPI_Init` to `MPI_Finalize` at most.
    #[serde(flatten)]
    pub code: Code,
    pub functions: Vec<FunctionRow>,
    pub sites: Vec<SiteRow>,
    pub call_paths: Vec<PathRow>,
    pub regions: Vec<RegionRow>,
    pub files: Vec<FileRow>,
    #[serde(flatten)]
    pub devices: Devices,
    pub communicators: Vec<CommunicatorRow>,
    pub per_rank: Vec<RankRow>,
    pub messages: MessageTotals,
    pub pairs: Vec<PairRow>,
    #[serde(flatten)]
    pub collectives: Collectives,
    pub never_returned: Vec<UnfinishedCall>,
    pub clocks: Vec<ClockRow>,
    pub warnings: Vec<Warning>,
}

/// A host's [`ClockFit`].
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ClockRow {
    pub host: String,
    pub offset_s: f64,
    pub drift_ppm: f64,
    pub uncertainty_s: Option<f64>,
}

impl Profile {
    pub fn of(trace: &TraceFolder) -> Result<Self> {
        Self::within(trace, &Scope::everything())
    }

    /// A call counts if any of it is selected, with that part of its time. A message counts if
    /// it was sent in the selected time, by or to a selected rank.
    pub fn within(trace: &TraceFolder, scope: &Scope) -> Result<Self> {
        let meta = trace.meta();
        let names = Names::of(trace)?;
        let tally = |(rank, info)| RankTally::new(meta, info, scope.mask(Rank(rank)));
        let mut tallies = Vec::from_iter((0..).zip(&meta.ranks).map(tally));
        let mut calls = calls::sum(trace, &names, scope, &mut tallies)?;
        let mut regions = regions::sum(trace, scope, &mut tallies)?;
        let (mut messages, pairs, messages_by_comm) = messages::sum(trace, scope)?;
        totals::add(trace, scope, &mut tallies, (&mut calls, &mut regions, &mut messages))?;
        let is_active =
            |(rank, info): &(u32, &RankInfo)| scope.has(Rank(*rank)) && info.has_activity();
        let active = (0..).zip(&meta.ranks).filter(is_active).count();
        let comms = Communicators::of(trace)?;
        let collectives = Collectives::of(trace, (scope, &calls.selected), &comms)?;
        let traffic = [&messages_by_comm, &collectives.totals];
        let mut per_rank = ranks::rows(meta, &tallies);
        per_rank.retain(|row| scope.has(row.rank));
        let selected_ns = |row: &RankRow| scope.mask(row.rank).overlap(meta.begin_ns, meta.end_ns);
        Ok(Self {
            format_version: meta.format_version,
            library_kind: meta.library_kind(),
            programs: meta.programs.clone(),
            ranks: meta.ranks.len(),
            complete: meta.complete,
            filtered: meta.filtered,
            profile_only: meta.profile_only,
            predicted: meta.is_predicted(),
            totals_from_s: meta.totals_from_ns().map(seconds),
            selection: scope.selected.clone(),
            duration_s: seconds(per_rank.iter().map(selected_ns).max().unwrap_or(0)),
            mpi_share: ranks::overall_share(&per_rank),
            crowding: Crowding::of(meta).filter(|_| scope.selected.is_none()),
            code: Code::within(trace, scope, Scope::run(meta))?,
            functions: functions::rows(&calls.sites, &calls.functions, &names, active),
            sites: functions::site_rows(&calls.sites, &names),
            call_paths: call_paths::rows(&calls.sites, &names),
            regions: regions.into_rows(active),
            files: files::rows(trace, scope, active)?,
            devices: Devices::of(trace, scope, active)?,
            communicators: communicators::rows(&comms, &calls.comms, traffic),
            per_rank,
            messages,
            pairs,
            collectives,
            never_returned: calls.unfinished,
            clocks: meta.hosts.iter().map(ClockRow::of).collect(),
            warnings: meta.warnings.clone(),
        })
    }
}

impl ClockRow {
    fn of(host: &Host) -> Self {
        let ClockFit { offset_ns, drift_ppm, uncertainty_ns } = host.clock;
        let (offset_s, uncertainty_s) = (seconds(offset_ns), uncertainty_ns.map(seconds));
        Self { host: host.name.clone(), offset_s, drift_ppm, uncertainty_s }
    }
}
