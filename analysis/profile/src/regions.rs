//! Totals by region.

use rankscope_query::Window;
use rankscope_query::selection::{Mask, Scope};
use rankscope_trace::rows::Region;
use rankscope_trace::{Name, Rank, TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::ranks::RankTally;
use crate::spread::{RankTimes, Spread};

view! { NamedRegion of regions { rank, thread, name, kind, start_ns, duration_ns } }

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RegionRow {
    pub name: Name,
    pub kind: Name,
    pub count: u64,
    /// Over all threads, and without the regions inside one of their own name. A region that never ended lasts until its rank's log does.
    pub time_s: f64,
    #[serde(flatten)]
    pub spread: Spread,
}

/// By kind and name.
#[derive(Default)]
pub struct RegionSums {
    counts: FxHashMap<(Name, Name), u64>,
    times: RankTimes<(Name, Name)>,
}

impl RegionSums {
    /// The user's regions come first, each kind with the most time first.
    pub fn into_rows(self, ranks: usize) -> Vec<RegionRow> {
        let mut rows = Vec::from_iter(self.times.extremes().into_iter().map(|(key, times)| {
            let ((kind, name), count) = (key, self.counts[&key]);
            RegionRow { name, kind, count, time_s: times.sum_s(), spread: times.among(ranks) }
        }));
        let kind = |row: &RegionRow| (row.kind != Region::USER, row.kind);
        rows.sort_by(|a, b| {
            kind(a).cmp(&kind(b)).then(b.time_s.total_cmp(&a.time_s)).then(a.name.cmp(&b.name))
        });
        rows
    }

    pub fn add(&mut self, key: (Name, Name), rank: Rank, (count, time_ns): (u64, i64)) {
        *self.counts.entry(key).or_default() += count;
        self.times.add(key, rank, time_ns);
    }
}

/// The count and the stretches of each thread's regions, by kind and name.
type Stretches = FxHashMap<(Rank, u32, (Name, Name)), (u64, Vec<Window>)>;

/// The selected time that lies in any of them.
fn covered_ns(mut stretches: Vec<Window>, mask: &Mask) -> i64 {
    stretches.sort_unstable_by_key(|stretch| stretch.start_ns);
    let (mut sum_ns, mut reached_ns) = (0, i64::MIN);
    for Window { start_ns, end_ns } in stretches {
        sum_ns += mask.overlap(start_ns.max(reached_ns), end_ns);
        reached_ns = reached_ns.max(end_ns);
    }
    sum_ns
}

/// Tells `ranks` of pauses.
pub fn sum(trace: &TraceFolder, scope: &Scope, ranks: &mut [RankTally]) -> Result<RegionSums> {
    let table = trace.table::<NamedRegion>()?;
    let paused = (Name::from(Region::TRACER), Name::from(Region::PAUSED));
    let ended = (Name::from(Region::TRACER), Name::from(Region::ENDED));
    let digest = |chunk: &_| {
        let (mut found, mut pauses) = (Stretches::default(), Vec::new());
        table.for_each_in(chunk, |region @ &NamedRegion { rank, thread, kind, name, .. }| {
            if (kind, name) == paused {
                pauses.push(*region);
            }
            if (kind, name) == ended {
                return;
            }
            let Window { start_ns, end_ns } = Window::lasting(region.start_ns, region.duration_ns);
            let (mask, info) = (scope.mask(rank), trace.meta().ranks.get(rank.index()));
            let starts_totals =
                info.is_some_and(|info| info.totals_from_ns == Some(region.start_ns));
            if scope.has(rank) && mask.touches(start_ns, end_ns) && !starts_totals {
                let end_ns = match region.duration_ns {
                    Some(ns) => start_ns.saturating_add(ns),
                    None => info.map_or(start_ns, |info| info.to_ns),
                };
                let (count, stretches) = found.entry((rank, thread, (kind, name))).or_default();
                *count += 1;
                stretches.push(Window::new(start_ns, end_ns));
            }
        })?;
        Ok((found, pauses))
    };
    let (mut all, mut held) = (RegionSums::default(), Stretches::default());
    let mut settle = |held: &mut Stretches, unfinished: Option<Rank>| {
        let finished = held.extract_if(|&(rank, ..), _| Some(rank) != unfinished);
        for ((rank, _, key), (count, stretches)) in finished {
            all.add(key, rank, (count, covered_ns(stretches, scope.mask(rank))));
        }
    };
    table.fold_chunks(digest, |(found, pauses): (Stretches, Vec<NamedRegion>)| {
        // The last rank may go on in the next chunk.
        let last = found.keys().map(|&(rank, ..)| rank).max();
        for (key, (count, stretches)) in found {
            let sum = held.entry(key).or_default();
            sum.0 += count;
            sum.1.extend(stretches);
        }
        if last.is_some() {
            settle(&mut held, last);
        }
        for pause in pauses {
            if let Some(tally) = ranks.get_mut(pause.rank.index()) {
                tally.pause(pause.start_ns, pause.duration_ns);
            }
        }
    })?;
    settle(&mut held, None);
    Ok(all)
}
