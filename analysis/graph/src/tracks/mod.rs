//! The graph on disk: each track's spans, with their dependencies.
//!
//! The tables are sorted by rank, but cause and effect run through time. So each track gets a tape,
//! and a scheduler can read all tapes together in bounded memory.
//!
//! The graph can be cut by time. A reader may start at any block of a tape, and a dependency
//! [`Among::AllRanks`] is a place where every rank has a span.

mod dependency;
mod device;
mod one_sided;
mod openmp;
mod pages;
mod polls;
mod rank;
mod retimed;
mod span;
mod task_waits;
mod track;
mod transfers;

use std::ops::{Range, RangeBounds};

use rankscope_query::Lanes;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{DeviceEvent, Partner, Region};
use rankscope_trace::{Name, Rank, Row, Table, TraceError};
use rayon::prelude::*;

pub use self::dependency::{Among, Dependency, SyncPoint};
use self::rank::{RankWriter, Sources, SpanCall};
pub use self::retimed::RetimedTracks;
pub use self::span::{Code, Span, Step, StepReader};
pub use self::task_waits::LEAST_TASK_WAIT_NS;
pub use self::track::{Total, Track};
use crate::loader::Loader;
use crate::tape::{Spill, Spilled};

/// A chunk that two batches share is decoded twice, so a batch has many.
const CHUNKS_PER_BATCH: usize = 12;

pub struct Tracks {
    spilled: Spilled,
    /// In the order of [`Lanes::all`].
    pub all: Vec<Track>,
}

impl Tracks {
    pub fn load(loader: &Loader, scope: &Scope) -> Result<Self, TraceError> {
        let Loader { trace, meta, .. } = loader;
        let tables = Tables {
            calls: trace.table()?,
            regions: trace.table()?,
            partners: trace.table()?,
            device: trace.table()?,
        };
        let sources = Sources {
            loader,
            lanes: Lanes::of(meta),
            scope,
            transfers: transfers::sorted(loader)?,
            traced: meta.ranks.iter().filter(|info| info.has_activity()).count() as u32,
            has_calls: tables.calls.rows() > 0,
            spill: Spill::default(),
        };
        let batches = tables.batches(meta.ranks.len() as u32).into_par_iter().with_max_len(1);
        let written = batches.map(|ranks| tables.write(&sources, ranks));
        let all = written.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(Self { spilled: sources.spill.finish()?, all })
    }

    pub fn steps(&self) -> u64 {
        self.all.iter().map(|track| track.steps).sum()
    }

    /// The steps in some of a track's blocks.
    pub fn read(&self, track: usize, blocks: impl RangeBounds<usize>) -> StepReader<'_> {
        let blocks = (blocks.start_bound().cloned(), blocks.end_bound().cloned());
        StepReader::new(&self.spilled, &self.all[track].blocks[blocks])
    }
}

struct Tables {
    calls: Table<SpanCall>,
    regions: Table<Region>,
    partners: Table<Partner>,
    device: Table<DeviceEvent>,
}

impl Tables {
    /// Consecutive ranks, which together are all.
    fn batches(&self, ranks: u32) -> Vec<Range<u32>> {
        let firsts = [self.calls.chunks(), self.device.chunks()]
            .map(|all| all.iter().step_by(CHUNKS_PER_BATCH));
        let firsts = firsts.into_iter().flatten();
        let starts = firsts.map(|chunk| chunk.ranks.start().0.min(ranks));
        let mut bounds: Vec<_> = starts.chain([0, ranks]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    fn write(&self, sources: &Sources, ranks: Range<u32>) -> Result<Vec<Track>, TraceError> {
        let (user, flush) = (Name::from(Region::USER), Name::from(Region::FLUSH));
        let regions = by_rank(&self.regions, &ranks, |row| row.kind != user && row.name != flush)?;
        let partners = by_rank(&self.partners, &ranks, |_| true)?;
        let device = by_rank(&self.device, &ranks, |_| true)?;
        let rows = ranks.clone().zip(regions).zip(partners.into_iter().zip(device));
        let mut upcoming = rows.map(|((rank, regions), (partners, device))| {
            RankWriter::new(sources, Rank(rank), &regions, &partners, &device)
        });
        let mut current = upcoming.next();
        let mut done = Vec::new();
        self.calls.with_chunks(|chunk| chunk.may_hold(&ranks)).for_each(|call| {
            while let Some(finished) = current.take_if(|writer| writer.rank < call.rank) {
                done.push(finished.finish());
                current = upcoming.next();
            }
            if let Some(writer) = current.as_mut().filter(|writer| writer.rank == call.rank) {
                writer.add(call);
            }
        })?;
        done.extend(current.into_iter().chain(upcoming).map(RankWriter::finish));
        Ok(done.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

fn by_rank<R: Row>(
    table: &Table<R>,
    ranks: &Range<u32>,
    is_wanted: impl Fn(&R) -> bool,
) -> Result<Vec<Vec<R>>, TraceError> {
    let mut rows = vec![Vec::new(); ranks.len()];
    table.with_chunks(|chunk| chunk.may_hold(ranks)).for_each(|row| {
        if let Some(rank) = row.rank().filter(|rank| ranks.contains(&rank.0) && is_wanted(row)) {
            rows[(rank.0 - ranks.start) as usize].push(*row);
        }
    })?;
    Ok(rows)
}
