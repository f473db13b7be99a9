//! Totals by region.

use rankscope_query::Window;
use rankscope_query::selection::{Mask, Scope};
use rankscope_trace::rows::Region;
use rankscope_trace::{Name, Rank, TraceFolder, view};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::ranks::RankTally;
use crate::spread::{Extremes, Spread};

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

/// A kind and a name.
type Key = (Name, Name);

/// Brings equal keys together. Their hashes and their letters are out in memory, which is slow for a million.
fn address((kind, name): Key) -> (usize, usize) {
    (name.as_char_ptr().addr(), kind.as_char_ptr().addr())
}

/// Counts and times, in any order.
#[derive(Default)]
pub struct RegionSums(Vec<(Key, Rank, u64, i64)>);

impl RegionSums {
    /// The user's regions come first, each kind with the most time first.
    pub fn into_rows(mut self, ranks: usize) -> Vec<RegionRow> {
        self.0.par_sort_unstable_by_key(|&(key, rank, ..)| (address(key), rank));
        let mut rows = Vec::from_iter(self.0.chunk_by(|a, b| a.0 == b.0).map(|sums| {
            let ((kind, name), mut times) = (sums[0].0, Extremes::default());
            for own in sums.chunk_by(|a, b| a.1 == b.1) {
                times.add(own[0].1, own.iter().map(|sum| sum.3).fold(0, i64::saturating_add));
            }
            let count = sums.iter().map(|sum| sum.2).sum();
            RegionRow { name, kind, count, time_s: times.sum_s(), spread: times.among(ranks) }
        }));
        let user = Name::from(Region::USER);
        let kind = |row: &RegionRow| (row.kind != user).then_some(row.kind);
        rows.par_sort_unstable_by(|a, b| {
            let by_time = kind(a).cmp(&kind(b)).then(b.time_s.total_cmp(&a.time_s));
            by_time.then_with(|| a.name.cmp(&b.name))
        });
        rows
    }

    pub fn add(&mut self, key: Key, rank: Rank, (count, time_ns): (u64, i64)) {
        self.0.push((key, rank, count, time_ns));
    }
}

/// Of each thread's regions.
type Stretches = FxHashMap<OnThread, Vec<Window>>;
type OnThread = (Rank, u32, Key);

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
                let stretches = found
                    .entry((rank, thread, (kind, name)))
                    .or_insert_with(|| Vec::with_capacity(1));
                stretches.push(Window::new(start_ns, end_ns));
            }
        })?;
        Ok((found, pauses))
    };
    let (mut all, mut held) = (RegionSums::default(), Vec::new());
    let mut settle = |held: &mut Vec<(OnThread, Vec<Window>)>, unfinished: Option<Rank>| {
        let mut finished =
            Vec::from_iter(held.extract_if(.., |((rank, ..), _)| Some(*rank) != unfinished));
        finished.par_sort_unstable_by_key(|&((rank, thread, key), _)| (address(key), rank, thread));
        for parts in finished.chunk_by_mut(|a, b| a.0 == b.0) {
            let (rank, _, key) = parts[0].0;
            let stretches =
                Vec::from_iter(parts.iter_mut().flat_map(|(_, part)| std::mem::take(part)));
            all.add(key, rank, (stretches.len() as u64, covered_ns(stretches, scope.mask(rank))));
        }
    };
    let mut current = None;
    table.fold_chunks(digest, |(found, pauses): (Stretches, Vec<NamedRegion>)| {
        // The last rank may go on in the next chunk.
        let last = found.keys().map(|&(rank, ..)| rank).max().or(current);
        held.extend(found);
        if std::mem::replace(&mut current, last) != last {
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
