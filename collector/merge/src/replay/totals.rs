//! The rows for a rank that was recorded with `--profile`.

use std::collections::BTreeMap;

use rankscope_rawlog::definition::Summed;
use rankscope_trace::rows::{Total, TotalKind};
use rankscope_trace::{Name, Rank};

use crate::logs::ProcessLog;
use crate::run::Run;

pub fn rows(run: &Run, rank: Rank, log: &ProcessLog) -> Vec<Total> {
    let defined = &log.defined;
    let clock = run.clocks.of_rank(rank.index());
    let sums = defined.newest_sums().map(|sum| ((sum.kind as u8, sum.id, sum.site), sum));
    let rows = BTreeMap::from_iter(sums).into_values().filter_map(|sum| {
        let (kind, name) = match sum.kind {
            Summed::Call => (TotalKind::Call, defined.functions.get(&sum.id)?.name),
            Summed::Region => (TotalKind::Region, *defined.region_names.get(&sum.id)?),
            Summed::Messages => (TotalKind::Messages, Name::default()),
            Summed::Busiest => (TotalKind::Mpi, Name::default()),
            Summed::ForeignStarts
            | Summed::LastProgress
            | Summed::Running
            | Summed::Blocked
            | Summed::File => {
                return None;
            }
            Summed::Paused => (TotalKind::Paused, Name::default()),
        };
        let site = run.code.local_sites[rank.index()].get(&sum.site).copied();
        let time_ns = clock.length_ns(sum.ticks.cast_signed().max(0).cast_unsigned()) as i64;
        Some(Total { rank, kind, name, site, count: sum.count, time_ns, bytes: sum.bytes })
    });
    rows.collect()
}
