//! Walks through one rank's events, all threads in the order of time, and turns them into rows
//! and into the sends and receives that matching needs.

mod calls;
mod collectives;
mod last_calls;
mod lists;
mod operations;
mod pending;
mod requests;
mod scopes;
mod sink;
mod totals;
mod traffic;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

use rankscope_trace::Rank;
use rankscope_trace::rows::TotalKind;
use serde::{Deserialize, Serialize};
pub use sink::{Part, Sink, Tables};

use crate::logs::{Cursor, ProcessLog};
use crate::matching::{RankOperations, SpillFile};
use crate::run::Run;

/// What only the events can tell about a rank.
#[derive(Default, Serialize, Deserialize)]
pub struct RankFacts {
    pub threads: u32,
    pub from_ns: i64,
    pub to_ns: i64,
    pub damaged: bool,
    /// Sends and receives whose other end is a process outside the trace.
    pub outside: u64,
    pub misnested_regions: u64,
    pub filtered: bool,
    /// By a filter or a pause.
    pub hid_calls: bool,
}

/// Tells `on_read` of the bytes that it gets through.
pub fn replay(
    run: &Run,
    rank: Rank,
    log: &ProcessLog,
    spill: &SpillFile,
    sink: &mut impl Sink,
    mut on_read: impl FnMut(u64),
) -> io::Result<(RankFacts, RankOperations)> {
    let totals = totals::rows(run, rank, log);
    totals.iter().for_each(|&row| sink.total(row));
    let mut replay = calls::Replay::new(run, rank, log, spill, sink);
    let cursor = |(&thread, blocks)| Some((thread, Cursor::new(blocks, log.kept_from.is_some())));
    let mut cursors: Vec<_> = log.threads.iter().map(cursor).collect();
    let mut by_time: BinaryHeap<_> = cursors
        .iter()
        .flatten()
        .enumerate()
        .map(|(index, (_, cursor))| Reverse((cursor.start_ticks(), index)))
        .collect();
    while let Some(Reverse((_, index))) = by_time.pop() {
        let Some((thread, cursor)) = &mut cursors[index] else { continue };
        let turn_ends = by_time.peek().map_or(u64::MAX, |next| next.0.0);
        loop {
            if cursor.loaded > 0 {
                on_read(std::mem::take(&mut cursor.loaded));
            }
            match cursor.peek() {
                Some(ticks) if ticks > turn_ends => break by_time.push(Reverse((ticks, index))),
                Some(_) => replay.item(*thread, cursor.take()),
                None => break cursors[index] = None,
            }
        }
    }
    let (mut facts, operations) = replay.finish()?;
    if let Some(all) = totals.iter().find(|it| it.kind == TotalKind::Mpi) {
        facts.threads = facts.threads.max(all.count as u32);
    }
    Ok((facts, operations))
}
