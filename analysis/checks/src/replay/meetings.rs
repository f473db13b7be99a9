//! The collectives of a replay, each with its members' parts.

use std::ops::Range;

use rankscope_calls::{Class, Flow, Role};
use rankscope_trace::rows::Collective;
use rankscope_trace::{Label, Rank, TraceError};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::calls::{Calls, Number};
use super::messages::Link;
use crate::context::Context;
use rankscope_graph::WaitKind;
use rankscope_graph::communicators::Pattern;
use rankscope_query::scan::fold_chunks;

/// Calls that are numbered together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    Plain,
    /// The starts of a persistent collective.
    Starts(u32),
    /// The fences of a window.
    Fences(u32),
}

#[derive(Clone, Copy)]
pub struct Part {
    pub comm: u32,
    pub series: Series,
    pub instance: u64,
    pub rank: Rank,
    pub call: Number,
    pub done: Link,
    pub function: Label,
    pub root: Option<Rank>,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub meeting: u32,
}

pub struct Meeting {
    /// By rank; for a scan, by position in the communicator.
    pub parts: Range<u32>,
    pub pattern: Pattern,
    /// It orders its members even without data.
    pub is_barrier: bool,
    /// The trace shows exactly which members pass data to which.
    pub is_exact: bool,
}

pub struct Meetings {
    /// By communicator, series and instance.
    pub all: Vec<Meeting>,
    pub parts: Vec<Part>,
}

const BARRIER: Pattern = Pattern::AllForAll(WaitKind::WaitAtBarrier);

impl Meetings {
    pub fn of(context: &Context, calls: &Calls) -> Result<Self, TraceError> {
        let mut parts = read(context, calls)?;
        parts.extend(fences(context, calls));
        let name = |part: &Part| (part.comm, part.series, part.instance);
        parts.par_sort_unstable_by_key(|part| (name(part), part.rank));
        let (mut all, mut first) = (Vec::new(), 0);
        for group in parts.chunk_by_mut(|a, b| name(a) == name(b)) {
            let Part { comm, function, .. } = group[0];
            let (known, is_inter) = (context.function(function), context.comms.is_inter(comm));
            let pattern = context.comms.pattern(function).filter(|_| !is_inter).unwrap_or(BARRIER);
            if pattern == Pattern::ForLowerRanks {
                group.sort_by_cached_key(|part| context.comms.position(comm, part.rank));
            }
            group.iter_mut().for_each(|part| part.meeting = all.len() as u32);
            let parts = first..first + group.len() as u32;
            first = parts.end;
            let has_counts =
                known.is_some_and(|it| it.has(Role::SendCounts) && it.has(Role::RecvCounts));
            all.push(Meeting {
                parts,
                pattern,
                is_barrier: known.is_none_or(|it| !it.moves_data()),
                is_exact: !is_inter
                    && !has_counts
                    && known.is_some_and(|it| {
                        it.moves_data() || it.class == Class::Collective(Flow::Barrier)
                    }),
            });
        }
        Ok(Self { all, parts })
    }

    pub fn parts_of(&self, meeting: &Meeting) -> &[Part] {
        &self.parts[meeting.parts.start as usize..meeting.parts.end as usize]
    }

    /// The number of a rank's part. Not for a scan.
    pub fn find(&self, meeting: &Meeting, rank: Rank) -> Option<u32> {
        let place = self.parts_of(meeting).binary_search_by_key(&rank, |part| part.rank).ok()?;
        Some(meeting.parts.start + place as u32)
    }
}

fn read(context: &Context, calls: &Calls) -> Result<Vec<Part>, TraceError> {
    let table = context.trace.table::<Collective>()?;
    let part = |row: &Collective| {
        Some(Part {
            comm: row.comm,
            series: row.persistent.map_or(Series::Plain, |it| Series::Starts(it as u32)),
            instance: row.instance,
            rank: row.rank,
            call: calls.number(row.rank, Some(row.call))?,
            done: Link::new(calls.number(row.rank, row.done_call)),
            function: row.function,
            root: row.root,
            bytes_sent: row.bytes_sent,
            bytes_received: row.bytes_received,
            meeting: 0,
        })
    };
    let digest =
        |chunk: &_| Ok(Vec::from_iter(table.read_chunk(chunk, None)?.iter().filter_map(part)));
    let mut parts = Vec::with_capacity(table.rows() as usize);
    fold_chunks(&table, digest, |some| parts.extend(some))?;
    Ok(parts)
}

/// No table numbers them, so they can be paired only if no call is missing.
fn fences(context: &Context, calls: &Calls) -> Vec<Part> {
    let (mut parts, function) = (Vec::new(), Label::from("MPI_Win_fence"));
    for (rank, _) in context.ranks().filter(|(_, info)| info.has_every_call) {
        let mut counts = FxHashMap::<_, u64>::default();
        for &(call, window) in &calls.of_rank(rank).fences {
            let Some(((comm, _), call)) =
                context.comms.of_object(window).zip(calls.number(rank, Some(call.0.into())))
            else {
                continue;
            };
            let instance = *counts.entry(window).and_modify(|count| *count += 1).or_default();
            let (series, done) = (Series::Fences(window), Link::new(Some(call)));
            let (root, bytes_sent, bytes_received, meeting) = Default::default();
            parts.push(Part {
                comm,
                series,
                instance,
                rank,
                call,
                done,
                function,
                root,
                bytes_sent,
                bytes_received,
                meeting,
            });
        }
    }
    parts
}
