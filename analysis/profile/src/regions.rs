//! Totals by region.

use std::cmp::Reverse;

use rankscope_trace::rows::Region;
use rankscope_trace::{Label, Trace, TraceError};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::ranks::RankTally;
use super::{Scope, fold_chunks, seconds};

use rankscope_query::Window;

const COLUMNS: &[&str] = &["rank", "name", "kind", "start_ns", "duration_ns"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RegionRow {
    pub name: Label,
    pub kind: Label,
    pub count: u64,
    /// Over all threads. A region that never ended lasts until its rank's log does.
    pub time_s: f64,
}

/// Count and nanoseconds, by kind and name.
#[derive(Default)]
pub struct Sums(FxHashMap<(Label, Label), (u64, i64)>);

impl Sums {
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

    pub fn add(&mut self, key: (Label, Label), (count, time_ns): (u64, i64)) {
        let sum = self.0.entry(key).or_default();
        *sum = (sum.0 + count, sum.1.saturating_add(time_ns));
    }
}

/// Tells `ranks` of pauses.
pub fn sum(trace: &Trace, scope: &Scope, ranks: &mut [RankTally]) -> Result<Sums, TraceError> {
    let table = trace.table::<Region>()?;
    let paused = (Label::from(Region::TRACER), Label::from(Region::PAUSED));
    let digest = |chunk: &_| {
        let (mut sums, mut pauses) = (Sums::default(), Vec::new());
        table.scan_chunk(chunk, Some(COLUMNS), |regions| {
            for region in regions.iter().filter(|region| scope.has(region.rank)) {
                let (mask, during) =
                    (scope.mask(region.rank), Window::lasting(region.start_ns, region.duration_ns));
                let totals_from_ns = trace
                    .meta()
                    .ranks
                    .get(region.rank.index())
                    .and_then(|info| info.totals_from_ns);
                if mask.touches(during.start_ns, during.end_ns)
                    && totals_from_ns != Some(region.start_ns)
                {
                    let time_ns =
                        match (region.duration_ns, trace.meta().ranks.get(region.rank.index())) {
                            (Some(ns), _) => mask.share_of(ns, during.start_ns, during.end_ns),
                            (None, info) => {
                                info.map_or(0, |info| mask.overlap(during.start_ns, info.to_ns))
                            }
                        };
                    sums.add((region.kind, region.name), (1, time_ns));
                }
            }
            pauses.extend(regions.iter().filter(|r| (r.kind, r.name) == paused).copied());
        })?;
        Ok((sums, pauses))
    };
    let mut all = Sums::default();
    fold_chunks(&table, digest, |(sums, pauses)| {
        sums.0.into_iter().for_each(|(key, sum)| all.add(key, sum));
        for pause in pauses {
            if let Some(tally) = ranks.get_mut(pause.rank.index()) {
                tally.pause(pause.start_ns, pause.duration_ns);
            }
        }
    })?;
    Ok(all)
}
