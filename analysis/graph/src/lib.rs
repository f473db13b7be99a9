//! A trace as what each thread did, step by step, and what each step needed from the others.
//!
//! The tables are sorted by rank, but cause and effect run through time. So the steps are written
//! to a tape for each thread, and [`sweep`] plays all tapes together in bounded memory.

mod absences;
pub mod communicators;
mod edge;
mod gates;
mod lane;
mod links;
mod meetings;
mod one_sided;
mod openmp;
mod queue;
mod rank;
mod spill;
mod step;
mod sweep;
mod tape;

use std::ops::Range;

use rankscope_trace::rows::{Call, Partner, Region};
use rankscope_trace::{Chunk, Label, Rank, Row, Table, Trace, TraceError};
use rayon::prelude::*;

pub use self::edge::WaitKind;
pub use self::lane::{Code, LaneSteps, Total};
use self::links::Links;
use self::rank::RankSteps;
pub use self::spill::{Spill, Spilled};
pub use self::step::{Step, StepReader};
pub use self::sweep::{Arrival, Player, sweep};
pub use self::tape::{Tape, TapeWriter, Varints};
use crate::communicators::Communicators;
use rankscope_query::Lanes;
use rankscope_query::names::Names;
use rankscope_query::selection::Scope;

/// A chunk that two batches share is decoded twice, so a batch has many.
const CHUNKS_PER_BATCH: usize = 12;

pub struct Steps {
    pub spilled: Spilled,
    /// In the order of [`Lanes::all`].
    pub lanes: Vec<LaneSteps>,
}

/// What the steps of every rank are made from.
struct Sources<'a> {
    names: &'a Names,
    lanes: &'a Lanes,
    scope: &'a Scope,
    communicators: &'a Communicators,
    links: Links,
    spill: Spill,
}

impl Steps {
    pub fn of(
        trace: &Trace,
        names: &Names,
        lanes: &Lanes,
        scope: &Scope,
    ) -> Result<Self, TraceError> {
        let communicators = &Communicators::of(trace)?;
        let links = Links::of(trace, communicators)?;
        let sources =
            Sources { names, lanes, scope, communicators, links, spill: Spill::default() };
        let tables = (trace.table::<Call>()?, trace.table::<Region>()?, trace.table::<Partner>()?);
        let batches = batches(tables.0.chunks(), trace.meta().ranks.len() as u32);
        let made =
            batches.into_par_iter().with_max_len(1).map(|ranks| sources.batch(&tables, ranks));
        let lanes = made.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        Ok(Self { spilled: sources.spill.finish()?, lanes })
    }

    pub fn count(&self) -> u64 {
        self.lanes.iter().map(|lane| lane.steps).sum()
    }
}

impl Sources<'_> {
    fn batch(
        &self,
        (calls, regions, partners): &(Table<Call>, Table<Region>, Table<Partner>),
        ranks: Range<u32>,
    ) -> Result<Vec<LaneSteps>, TraceError> {
        let place = |rank: Rank| (rank.0 - ranks.start) as usize;
        let mut extras = vec![(Vec::new(), Vec::new()); ranks.len()];
        let (user, flush) = (Label::from(Region::USER), Label::from(Region::FLUSH));
        scan_ranks(
            regions,
            &ranks,
            None,
            |region| region.rank,
            |region| {
                if region.kind != user && region.name != flush {
                    extras[place(region.rank)].0.push(*region);
                }
            },
        )?;
        scan_ranks(
            partners,
            &ranks,
            None,
            |row| row.rank,
            |row| extras[place(row.rank)].1.push(*row),
        )?;

        let start = |(rank, (regions, partners)): (u32, (Vec<_>, Vec<_>))| {
            RankSteps::new(self, Rank(rank), &regions, &partners)
        };
        let mut upcoming = ranks.clone().zip(extras).map(start);
        let (mut current, mut done) = (upcoming.next(), Vec::new());
        scan_ranks(
            calls,
            &ranks,
            Some(rank::COLUMNS),
            |call| call.rank,
            |call| {
                while let Some(finished) = current.take_if(|steps| steps.rank < call.rank) {
                    done.push(finished.finish());
                    current = upcoming.next();
                }
                current
                    .iter_mut()
                    .filter(|steps| steps.rank == call.rank)
                    .for_each(|steps| steps.add(call));
            },
        )?;
        done.extend(current.into_iter().chain(upcoming).map(RankSteps::finish));
        Ok(done.into_iter().collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }
}

fn scan_ranks<R: Row>(
    table: &Table<R>,
    ranks: &Range<u32>,
    columns: Option<&[&str]>,
    rank_of: impl Fn(&R) -> Rank,
    mut visit: impl FnMut(&R),
) -> Result<(), TraceError> {
    let may_hold =
        |chunk: &&Chunk| chunk.ranks.start().0 < ranks.end && chunk.ranks.end().0 >= ranks.start;
    table.chunks().iter().filter(may_hold).try_for_each(|chunk| {
        table.scan_chunk(chunk, columns, |rows| {
            rows.iter().filter(|row| ranks.contains(&rank_of(row).0)).for_each(&mut visit);
        })
    })
}

/// Consecutive ranks, which together are all.
fn batches(chunks: &[Chunk], ranks: u32) -> Vec<Range<u32>> {
    let starts =
        chunks.iter().step_by(CHUNKS_PER_BATCH).map(|chunk| chunk.ranks.start().0.min(ranks));
    let mut bounds: Vec<_> = starts.chain([0, ranks]).collect();
    bounds.sort_unstable();
    bounds.dedup();
    bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()
}
