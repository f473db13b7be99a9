//! Totals by region.

use std::cmp::Reverse;

use rankscope_query::selection::Scope;
use rankscope_query::{Window, seconds};
use rankscope_trace::rows::Region;
use rankscope_trace::{Name, TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::ranks::RankTally;

view! { NamedRegion of regions { rank, name, kind, start_ns, duration_ns } }

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RegionRow {
    pub name: Name,
    pub kind: Name,
    pub count: u64,
    /// Over all threads. A region that never ended lasts until its rank's log does.
    pub time_s: f64,
}

/// Count and nanoseconds, by kind and name.
#[derive(Default)]
pub struct RegionSums(FxHashMap<(Name, Name), (u64, i64)>);

impl RegionSums {
    /// The user's regions come first, each kind with the most time first.
    pub fn into_rows(self) -> Vec<RegionRow> {
        let mut sums = Vec::from_iter(self.0);
        sums.sort_by_key(|&((kind, name), (_, ns))| {
            (kind != Region::USER, kind, Reverse(ns), name)
        });
        let row =
            |((kind, name), (count, ns))| RegionRow { name, kind, count, time_s: seconds(ns) };
        sums.into_iter().map(row).collect()
    }

    pub fn add(&mut self, key: (Name, Name), (count, time_ns): (u64, i64)) {
        let sum = self.0.entry(key).or_default();
        *sum = (sum.0 + count, sum.1.saturating_add(time_ns));
    }
}

/// Tells `ranks` of pauses.
pub fn sum(trace: &TraceFolder, scope: &Scope, ranks: &mut [RankTally]) -> Result<RegionSums> {
    let table = trace.table::<NamedRegion>()?;
    let paused = (Name::from(Region::TRACER), Name::from(Region::PAUSED));
    let digest = |chunk: &_| {
        let (mut sums, mut pauses) = (RegionSums::default(), Vec::new());
        table.for_each_in(chunk, |region @ &NamedRegion { rank, kind, name, .. }| {
            if (kind, name) == paused {
                pauses.push(*region);
            }
            let Window { start_ns, end_ns } = Window::lasting(region.start_ns, region.duration_ns);
            let (mask, info) = (scope.mask(rank), trace.meta().ranks.get(rank.index()));
            let starts_totals =
                info.is_some_and(|info| info.totals_from_ns == Some(region.start_ns));
            if scope.has(rank) && mask.touches(start_ns, end_ns) && !starts_totals {
                let time_ns = match region.duration_ns {
                    Some(ns) => mask.share_of(ns, start_ns, end_ns),
                    None => info.map_or(0, |info| mask.overlap(start_ns, info.to_ns)),
                };
                sums.add((kind, name), (1, time_ns));
            }
        })?;
        Ok((sums, pauses))
    };
    let mut all = RegionSums::default();
    table.fold_chunks(digest, |(sums, pauses)| {
        sums.0.into_iter().for_each(|(key, sum)| all.add(key, sum));
        for pause in pauses {
            if let Some(tally) = ranks.get_mut(pause.rank.index()) {
                tally.pause(pause.start_ns, pause.duration_ns);
            }
        }
    })?;
    Ok(all)
}
