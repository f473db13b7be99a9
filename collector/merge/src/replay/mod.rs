//! Walks through one rank's events, all threads in the order of time, and turns them into rows
//! and into the sends and receives that matching needs.

mod calls;

mod details;
mod device;
mod files;
mod last_calls;
mod lists;
mod operations;
mod pending;
mod regions;
mod requests;
mod samples;
mod sink;
mod thread_numbers;
mod totals;
mod traffic;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

pub use calls::RankFacts;
use rankscope_builder::matching::{RankOperations, SpillFile};
use rankscope_trace::Rank;
use rankscope_trace::rows::TotalKind;
pub use sink::{Gathered, Sink};

use self::details::Details;
use self::files::FileRows;
use self::thread_numbers::ThreadNumbers;
use crate::logs::{Cursor, ProcessLog};
use crate::run::Run;

/// Tells `on_read` of the bytes that it gets through.
pub fn replay(
    run: &Run,
    rank: Rank,
    log: &ProcessLog,
    spill: &SpillFile,
    sink: &mut Sink,
    mut on_read: impl FnMut(u64),
) -> io::Result<(RankFacts, RankOperations)> {
    let totals = totals::rows(run, rank, log);
    let all_threads = totals.iter().find(|row| row.kind == TotalKind::Mpi).map(|row| row.count);
    sink.write(|tables| tables.totals.extend(totals));
    let own_threads = log.threads.last_key_value().map_or(1, |(thread, _)| thread + 1);
    let threads = own_threads.max(all_threads.unwrap_or(0) as u32);
    let mut numbers = ThreadNumbers::after(threads);
    let mut replay = calls::Replay::new(run, rank, log, spill, sink);
    let cursor = |(&thread, blocks)| Some((thread, Cursor::new(blocks, log.kept_from.is_some())));
    let mut cursors: Vec<_> = log.threads.iter().chain(&log.file_only).map(cursor).collect();
    let starts = cursors.iter().flatten().map(|(_, cursor)| cursor.start_ticks());
    let mut by_time = BinaryHeap::from_iter(starts.zip(0_usize..).map(Reverse));
    while let Some(Reverse((_, index))) = by_time.pop() {
        let Some((thread, cursor)) = &mut cursors[index] else { continue };
        let turn_ends = by_time.peek().map_or(u64::MAX, |next| next.0.0);
        loop {
            if cursor.loaded > 0 {
                on_read(std::mem::take(&mut cursor.loaded));
            }
            match cursor.peek() {
                Some(ticks) if ticks > turn_ends => break by_time.push(Reverse((ticks, index))),
                Some(_) if index >= log.threads.len() => {
                    replay.file_only_item(numbers.of(*thread), cursor.take().0)
                }
                Some(_) => replay.item(*thread, cursor.take()),
                None => break cursors[index] = None,
            }
        }
    }
    let (mut facts, operations) = replay.finish()?;
    facts.threads = threads;
    sink.write(|tables| {
        Details::new(run, rank, log).write_defined(tables);
        tables.io.extend(FileRows::new(run, rank, log).of_totals(log));
        samples::write(run, rank, log, &mut facts, &mut numbers, tables);
    });
    Ok((facts, operations))
}
