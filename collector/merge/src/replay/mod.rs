//! Walks through one rank's events, all threads in the order of time, and turns them into rows
//! and into the sends and receives that matching needs.

mod bytes;
mod call_rows;
mod calls;
mod details;
mod device;
mod files;
mod last_calls;
mod lists;
mod markers;
mod operations;
mod pending;
mod regions;
mod requests;
mod samples;
mod sink;
mod stretch;
mod thread_numbers;
mod totals;
mod traffic;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io;
use std::mem::take;

pub use call_rows::CallRows;
use rankscope_builder::device::DeviceFacts;
use rankscope_builder::matching::{RankOperations, SpillFile, Spilled};
use rankscope_trace::rows::TotalKind;
use rankscope_trace::{LastSample, Rank};
use serde::{Deserialize, Serialize};
pub use sink::{Gathered, Half, Sink};

use self::bytes::CallBytes;
use self::details::Details;
use self::files::FileRows;
use self::stretch::{Carried, Replay};
use self::thread_numbers::ThreadNumbers;
use crate::logs::{Cursor, ProcessLog, ThreadLog};
use crate::run::Run;
use crate::walk::{Piece, Walk};

/// What only the events can tell about a rank.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RankFacts {
    pub threads: u32,
    pub from_ns: i64,
    pub to_ns: i64,
    pub damaged: bool,
    /// Sends and receives whose other end is a process outside the trace.
    pub outside: u64,
    pub misnested_regions: bool,
    pub filtered: bool,
    /// By a filter or a pause.
    pub hid_calls: bool,
    pub last_samples: Vec<LastSample>,
    pub device: DeviceFacts,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replayed {
    pub facts: RankFacts,
    pub operations: RankOperations,
    pub bytes: Spilled<CallBytes>,
}

impl Piece for Replayed {
    fn append(&mut self, later: Self) {
        self.facts = later.facts;
        self.operations.append(later.operations);
        self.bytes.append(later.bytes);
    }
}

pub struct RankReplay<'a> {
    pub run: &'a Run,
    pub rank: Rank,
    pub log: &'a ProcessLog,
    pub half: Half,
    /// What the other half has left for [`Half::Timeline`].
    pub bytes: Option<(&'a Spilled<CallBytes>, &'a SpillFile)>,
    /// Is told of the bytes of the log that are done.
    pub on_read: &'a (dyn Fn(u64) + Sync),
}

#[derive(Clone)]
pub struct ReplayState {
    /// All before this is done.
    ticks: u64,
    /// By thread.
    cursors: BTreeMap<u32, Cursor>,
    numbers: ThreadNumbers,
    carried: Carried,
}

impl RankReplay<'_> {
    /// Those that only use files come last.
    fn threads(&self) -> impl Iterator<Item = (&u32, &ThreadLog)> {
        self.log.threads.iter().chain(&self.log.file_only)
    }

    fn thread_count(&self) -> u32 {
        let totals = totals::rows(self.run, self.rank, self.log);
        let all = totals.iter().find(|row| row.kind == TotalKind::Mpi).map_or(0, |row| row.count);
        self.log.threads.last_key_value().map_or(1, |(thread, _)| thread + 1).max(all as u32)
    }

    fn write_rest(&self, facts: &mut RankFacts, numbers: &mut ThreadNumbers, sink: &mut Sink) {
        let &Self { run, rank, log, .. } = self;
        facts.threads = self.thread_count();
        sink.write(|tables| {
            tables.totals.extend(totals::rows(run, rank, log));
            Details::new(run, rank, log).write_defined(tables);
            tables.io.extend(FileRows::new(run, rank, log).of_totals(log));
            samples::write(run, rank, log, facts, numbers, tables);
        });
    }
}

/// A stretch ends at some ticks.
impl Walk for RankReplay<'_> {
    type State = ReplayState;
    type Piece = Replayed;

    fn start(&self) -> ReplayState {
        let numbers = ThreadNumbers::after(self.thread_count());
        ReplayState {
            ticks: 0,
            cursors: BTreeMap::new(),
            numbers,
            carried: Carried::at_start(self),
        }
    }

    fn cuts(&self, state: &ReplayState, stretches: usize) -> Vec<u64> {
        let blocks = self.threads().flat_map(|(_, thread)| thread.blocks.values());
        let mut blocks = Vec::from_iter(blocks.map(|block| (block.ticks(), block.bytes())));
        blocks.retain(|&(ticks, _)| ticks >= state.ticks);
        blocks.sort_unstable();
        let each = blocks.iter().map(|&(_, bytes)| bytes).sum::<u64>().div_ceil(stretches as u64);
        let (mut cuts, mut before) = (Vec::new(), 0);
        for (ticks, bytes) in blocks {
            if before >= each * (cuts.len() as u64 + 1) && cuts.len() + 1 < stretches {
                cuts.push(ticks);
            }
            before += bytes;
        }
        cuts
    }

    fn advance(
        &self,
        state: &mut ReplayState,
        until: Option<u64>,
        sink: &mut Sink,
    ) -> io::Result<Replayed> {
        let ReplayState { ticks: done, cursors, numbers, carried } = state;
        for (&thread, log) in self.threads() {
            let new = || Cursor::new(log, self.log.kept_from.is_some());
            cursors.entry(thread).or_insert_with(new).catch_up(&log.blocks);
        }
        let mut threads = Vec::from_iter(self.threads().zip(cursors.values_mut()));
        let starts = threads.iter().map(|(_, cursor)| cursor.least_ticks());
        let mut by_time = BinaryHeap::from_iter(starts.zip(0_usize..).map(Reverse));
        let last = until.map_or(u64::MAX, |ticks| ticks.saturating_sub(1));
        let mut replay = Replay::new(self, carried, sink);
        while let Some(Reverse((_, index))) = by_time.pop().filter(|next| next.0.0 <= last) {
            let ((thread, log), cursor) = &mut threads[index];
            let turn_ends = by_time.peek().map_or(last, |next| next.0.0.min(last));
            let is_file_only = index >= self.log.threads.len();
            while let Some(ticks) = cursor.peek(&log.blocks) {
                if cursor.loaded > 0 {
                    (self.on_read)(take(&mut cursor.loaded) * u64::from(!replay.sink.is_closed()));
                }
                if ticks > turn_ends {
                    by_time.push(Reverse((ticks, index)));
                    break;
                } else if is_file_only {
                    replay.file_only_item(numbers.of(**thread), cursor.take().0);
                } else {
                    replay.item(**thread, cursor.take());
                }
            }
        }
        if let Some(ticks) = until {
            *done = ticks;
            return replay.end_stretch();
        }
        let mut replayed = replay.finish()?;
        self.write_rest(&mut replayed.facts, numbers, sink);
        Ok(replayed)
    }

    /// The rows of the GPUs are written at the end, so only `state` needs them.
    fn fork(&self, state: &mut ReplayState) -> ReplayState {
        let devices = take(&mut state.carried.devices);
        let fork = state.clone();
        state.carried.devices = devices;
        fork
    }

    /// By the last sign of life, the definitions of all earlier events were in the log.
    fn is_final(&self, state: &ReplayState) -> bool {
        let mut threads = self.threads().zip(state.cursors.values());
        state.ticks <= self.log.last_anchor().ticks
            && !state.carried.facts.damaged
            && threads.all(|((_, log), cursor)| cursor.is_final(&log.blocks, &self.log.defined))
    }
}
