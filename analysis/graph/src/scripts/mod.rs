//! The graph as a program: each thread's calls on a tape, with the computation before them, and the ends
//! of those messages and collectives that have all their ends.

mod ends;
mod polls;
mod whole;
mod writer;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_trace::{Rank, TraceError, view};
use rankscope_work::Steps;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::ends::TimedEnd;
pub use self::whole::WholeCollectives;
use self::writer::{RankWriter, Sources, Written};
use crate::batches::Batch;
use crate::cpu_waits::CpuWaits;
use crate::loader::Loader;
use crate::memory::Act;
use crate::pages::{End, Pages, Sorter};
use crate::rules::Protocol;
use crate::tape::{Block, Spill, Spilled, TapeReader, Varints};
use crate::timed_calls::{CallKind, TimedRow, Timer};

view! { SizedRow of messages { src, dst, bytes, mode, send_call, send_done_call, recv_call, recv_done_call } }
view! {
    PartRow of collectives { rank, comm, persistent, instance, function, call, done_call, root, bytes_sent, bytes_received }
}

pub struct Scripts {
    /// By rank, and then by their first call. Calls up to `MPI_Init` are left out.
    pub threads: Vec<Script>,
    /// By rank.
    pub compute_ns: Vec<f64>,
    pub collectives: WholeCollectives,
    /// By the number of a collective that `is_timed`: the shortest that a member took.
    pub least_ns: FxHashMap<u64, i64>,
    /// The messages and collectives that lack an end.
    pub left_out: u64,
    /// On some rank, several threads make calls.
    pub is_threaded: bool,
    spilled: Spilled,
}

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub rank: Rank,
    pub first_call: u64,
    blocks: Vec<Block>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ScriptedCall {
    /// On its rank.
    pub number: u64,
    pub kind: CallKind,
    /// Before the call, and between its polls.
    pub compute_ns: i64,
    pub recorded_ns: i64,
    /// The empty polls that it stands for, unless they only waited.
    pub polls: u64,
    pub site: Option<u32>,
}

impl Scripts {
    /// `cpu_waits` are no computation. `is_timed` takes a collective's communicator and function.
    pub fn load(
        loader: &Loader,
        cpu_waits: Option<&CpuWaits>,
        is_timed: &(dyn Fn(u32, u32) -> bool + Sync),
    ) -> Result<Self, TraceError> {
        let (collectives, left_out) = (WholeCollectives::of(loader)?, AtomicU64::new(0));
        let (ranks, steps) = (loader.meta.ranks.len() as u32, &Steps::default());
        let of_message = |sorter: &mut _, number, row: &SizedRow| {
            if row.src.0.max(row.dst.0) >= ranks || add_message(sorter, number, row).is_none() {
                left_out.fetch_add(1, Relaxed);
            }
        };
        let of_part = |sorter: &mut _, row: &_| _ = add_part(loader, &collectives, sorter, row);
        let pages = &Pages::sort(loader.trace, steps, of_message, of_part)?;
        let sources = Sources::new(loader, (pages, &collectives), cpu_waits, is_timed);
        let (table, timer) = (loader.trace.table::<TimedRow>()?, Timer::new(loader));
        let batches = Batch::all(table.chunks(), &[], ranks, |_| false);
        let write = |task: usize, spill: &Spill| {
            let (batch, mut written) = (&batches[task], Written::default());
            let mut writer = None::<RankWriter>;
            for (_, chunk) in batch.chunks(table.chunks()) {
                table.for_each_batch(chunk, |rows| {
                    for rows in rows
                        .chunk_by(|a, b| a.rank == b.rank)
                        .filter(|rows| batch.ranks.contains(&rows[0].rank.0))
                    {
                        writer
                            .take_if(|own| own.rank != rows[0].rank)
                            .into_iter()
                            .for_each(|own| own.finish(&mut written));
                        let own = writer
                            .get_or_insert_with(|| RankWriter::new(&sources, spill, rows[0].rank));
                        rows.iter().for_each(|row| own.add(row, timer.time(row), &mut written));
                    }
                })?;
            }
            writer.into_iter().for_each(|own| own.finish(&mut written));
            written.error.take().map_or(Ok(written), Err)
        };
        let tasks = Vec::from_iter(batches.iter().map(|batch| batch.task(table.chunks())));
        let (written, spilled) = Spilled::by_tasks(steps, "scripts", &tasks, write)?;
        let (threads, least_ns, is_threaded) = Default::default();
        let (left_out, compute_ns) =
            (left_out.into_inner() + collectives.partial, vec![0.0; ranks as usize]);
        let mut all =
            Self { threads, compute_ns, collectives, least_ns, left_out, is_threaded, spilled };
        for own in written {
            all.threads.extend(own.threads);
            own.compute_ns.into_iter().for_each(|(rank, ns)| all.compute_ns[rank.index()] += ns);
            for (number, ns) in own.least_ns {
                all.least_ns
                    .entry(number)
                    .and_modify(|least| *least = ns.min(*least))
                    .or_insert(ns);
            }
            all.is_threaded |= own.is_threaded;
        }
        Ok(all)
    }

    pub fn read<'a>(&'a self, script: &'a Script) -> ScriptReader<'a> {
        let (number, earlier, ends) = Default::default();
        ScriptReader { tape: TapeReader::new(&self.spilled, &script.blocks), number, earlier, ends }
    }
}

#[inline(always)]
fn add_message(sorter: &mut Sorter<TimedEnd>, number: u64, row: &SizedRow) -> Option<()> {
    let (send, arrival) = (row.send_call?, row.recv_done_call?);
    let end = |act, peer| TimedEnd { act, number, peer, ..TimedEnd::default() };
    let protocol = Protocol::of_message(row.mode);
    sorter.add(
        row.src,
        send,
        TimedEnd { bytes: [row.bytes, 0], protocol, ..end(Act::Send, row.dst) },
    );
    row.send_done_call.inspect(|&call| sorter.add(row.src, call, end(Act::SendDone, row.dst)));
    sorter.add(row.dst, row.recv_call.unwrap_or(arrival), end(Act::Receive, row.src));
    sorter.add(row.dst, arrival, end(Act::Arrival, row.src));
    Some(())
}

fn add_part(
    loader: &Loader,
    whole: &WholeCollectives,
    sorter: &mut Sorter<TimedEnd>,
    row: &PartRow,
) -> Option<()> {
    let (number, done) = (whole.number((row.comm, row.persistent), row.instance)?, row.done_call?);
    let end = TimedEnd {
        act: Act::Join,
        number,
        peer: row.root.unwrap_or_default(),
        has_root: row.root.is_some(),
        bytes: [row.bytes_sent, row.bytes_received],
        is_blocking: done == row.call,
        function: loader.names.function_number(row.function),
        ..TimedEnd::default()
    };
    sorter.add(row.rank, row.call, end);
    (!end.is_blocking).then(|| sorter.add(row.rank, done, TimedEnd { act: Act::Leave, ..end }))
}

pub struct ScriptReader<'a> {
    tape: TapeReader<'a>,
    number: u64,
    earlier: <TimedEnd as End>::Earlier,
    /// Of the call that was read last: what it begins, the sends that it ends, and what it takes.
    pub ends: Vec<TimedEnd>,
}

impl ScriptReader<'_> {
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<ScriptedCall>, TraceError> {
        if self.tape.begin_untimed()?.is_none() {
            return Ok(None);
        }
        let bytes = &mut self.tape.bytes;
        let head = bytes.get();
        let (number, kind) =
            (Varints::take_step(head >> 3, &mut self.number), CallKind::ALL[head as usize & 7]);
        let (compute_ns, recorded_ns) = (bytes.get() as i64, bytes.get() as i64);
        let site = bytes.get().checked_sub(1).map(|site| site as u32);
        let polls = if kind == CallKind::Poll { bytes.get() } else { 0 };
        self.ends.clear();
        for _ in 0..bytes.get() {
            self.ends.push(TimedEnd::read(&mut self.earlier, bytes));
        }
        Ok(Some(ScriptedCall { number, kind, compute_ns, recorded_ns, polls, site }))
    }
}
