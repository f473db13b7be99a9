//! The graph on disk: each track's spans, with their dependencies.
//!
//! The tables are sorted by rank, but cause and effect run through time. So each track gets a tape,
//! and a scheduler can read all tapes together in bounded memory.
//!
//! A reader may start at any block of a tape, and a [`Slice`] says where all can start together.

mod cuts;
mod dependency;
mod device;
mod one_sided;
mod openmp;
mod polls;
mod rank;
mod retimed;
mod span;
mod task_waits;
mod track;
mod transfers;

use std::ops::{Range, RangeBounds};

use rankscope_query::Lanes;
use rankscope_query::names::Names;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{DeviceEvent, Partner, Region};
use rankscope_trace::{Category, Name, Rank, Row, Table, TraceError};
use rankscope_work::Steps;

use self::cuts::Cut;
pub use self::cuts::Slice;
pub use self::dependency::{Among, Dependency, SyncPoint};
use self::rank::{RankWriter, Sources, SpanCall, Turn};
pub use self::retimed::RetimedTracks;
pub use self::span::{Code, Span, Step, StepReader};
pub use self::task_waits::LEAST_TASK_WAIT_NS;
use self::track::Stretch;
pub use self::track::{Total, Track};
use crate::batches::Batch;
use crate::loader::Loader;
use crate::tape::{Spill, Spilled};

/// Each task of a divided rank reads all its other rows, so those must be this many times fewer.
const CALLS_FOR_OTHER_ROW: u64 = 100;

pub struct Tracks {
    spilled: Spilled,
    /// In the order of [`Lanes::all`].
    pub all: Vec<Track>,
}

impl Tracks {
    pub fn load(loader: &Loader, scope: &Scope, steps: &Steps) -> Result<Self, TraceError> {
        let Loader { trace, meta, .. } = loader;
        let tables = Tables {
            calls: trace.table()?,
            regions: trace.table()?,
            partners: trace.table()?,
            device: trace.table()?,
        };
        let lanes = Lanes::of(meta);
        let sources = Sources {
            loader,
            cut_every: Cut::every(trace, lanes.all().len())?,
            lanes,
            scope,
            transfers: transfers::sorted(loader, steps)?,
            traced: meta.ranks.iter().filter(|info| info.has_activity()).count() as u32,
            has_calls: tables.calls.rows() > 0,
        };
        let other_rows = tables.regions.rows() + tables.partners.rows() + tables.device.rows();
        let is_simple = other_rows * CALLS_FOR_OTHER_ROW <= tables.calls.rows()
            && meta.functions.iter().all(|function| function.category != Category::OneSided);
        let can_divide = |rank| is_simple && sources.lanes.of_rank(rank).len() == 1;
        let chunks = tables.calls.chunks();
        let batches =
            Batch::all(chunks, tables.device.chunks(), meta.ranks.len() as u32, can_divide);
        let tasks = Vec::from_iter(batches.iter().map(|batch| batch.task(chunks)));
        let write = |task: usize, spill: &Spill| tables.write(&sources, &batches[task], spill);
        let (stretches, spilled) = Spilled::by_tasks(steps, "tracks", &tasks, write)?;
        let mut all = Vec::from_iter(sources.lanes.all().iter().copied().map(Track::new));
        for (batch, stretches) in batches.iter().zip(stretches) {
            let first = sources.lanes.of_rank(Rank(batch.ranks.start)).start;
            all[first..].iter_mut().zip(stretches).for_each(|(track, own)| track.append(own));
        }
        Ok(Self { spilled, all })
    }

    /// In the order of time. There is at least one.
    pub fn slices(&self, names: &Names) -> Vec<Slice> {
        cuts::slices(&self.all, names)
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
    /// A stretch for each track of the batch's ranks.
    fn write(
        &self,
        sources: &Sources,
        batch: &Batch,
        spill: &Spill,
    ) -> Result<Vec<Stretch>, TraceError> {
        let ranks = batch.ranks.clone();
        let (user, flush) = (Name::from(Region::USER), Name::from(Region::FLUSH));
        let regions = by_rank(&self.regions, &ranks, |row| row.kind != user && row.name != flush)?;
        let partners = by_rank(&self.partners, &ranks, |_| true)?;
        let device = by_rank(&self.device, &ranks, |_| true)?;
        let rows = ranks.clone().zip(regions).zip(partners.into_iter().zip(device));
        let mut upcoming = rows.map(|((rank, regions), (partners, device))| {
            let mut writer =
                RankWriter::new(sources, spill, Rank(rank), (&regions, &partners, &device));
            if rank == ranks.start && batch.resumes_in.is_some() {
                writer.turn = Turn::NotYet;
            }
            writer
        });
        let mut current = upcoming.next();
        let mut done = Vec::new();
        for (number, chunk) in batch.chunks(self.calls.chunks()) {
            if current.as_ref().is_none_or(|writer| writer.turn == Turn::Over) {
                break;
            }
            self.calls.for_each_batch(chunk, |calls| {
                for calls in calls.chunk_by(|a, b| a.rank == b.rank) {
                    while let Some(finished) = current.take_if(|writer| writer.rank < calls[0].rank)
                    {
                        done.push(finished.finish());
                        current = upcoming.next();
                    }
                    if let Some(writer) =
                        current.as_mut().filter(|writer| writer.rank == calls[0].rank)
                    {
                        writer.add_all(calls, batch.stops_in.is_some_and(|stop| number >= stop));
                    }
                }
            })?;
        }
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
