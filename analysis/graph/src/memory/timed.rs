//! The graph with times and sizes: each call with the computation before it, and only those
//! messages and collectives that have all their ends.

use rankscope_calls::Class;
use rankscope_query::Lanes;
use rankscope_trace::polls::POLL_GAP_NS;
use rankscope_trace::{Category, Function, Meta, Rank, TraceError, view};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::calls::{self, CallNumber, Calls, Tick};
use super::collectives::{Collectives, Part};
use super::events::{Event, Graph};
use super::messages::{Message, collect};
use crate::cpu_waits::{CpuWaits, Waiting};
use crate::loader::Loader;

view! {
    TimedRow of calls {
        rank, thread, function, start_ns, duration_ns, span_ns, count, depth, cpu_ns
    } with end_ns, computing_ns
}

view! { SizedRow of messages { src, dst, bytes, mode, send_call, send_done_call, recv_call, recv_done_call } }

/// A message's facts are its bytes.
pub type TimedGraph = Graph<Vec<TimedCall>, u64>;

/// What a call's time depends on, besides its dependencies.
#[derive(Clone, Copy, PartialEq)]
pub enum CallKind {
    Init,
    Finalize,
    /// The processor.
    Local,
    /// Nothing that the trace shows.
    Fixed,
    Poll,
    /// It lies inside another call.
    Nested,
}

#[derive(Clone, Copy)]
pub struct TimedCall {
    pub thread: u32,
    pub kind: CallKind,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The computation before the call, and between its polls.
    pub compute_ns: i64,
}

impl Calls for Vec<TimedCall> {
    fn count(&self) -> usize {
        self.len()
    }

    /// Threads are not put in order, so an event's tick tells its call.
    fn ticks(&self, call: CallNumber) -> [Tick; 2] {
        call.ticks()
    }

    fn append(&mut self, later: Self) {
        if self.is_empty() { *self = later } else { self.extend(later) }
    }
}

impl Event {
    /// In a [`TimedGraph`].
    #[inline]
    pub fn call(self) -> usize {
        (self.tick() as usize - 1) / 2
    }
}

impl TimedCall {
    /// By rank.
    pub fn load(loader: &Loader) -> Result<Vec<Vec<Self>>, TraceError> {
        let meta = loader.meta;
        let kind = |function: &Function| match (loader.class(function.name), function.category) {
            (Some(Class::Init), _) => CallKind::Init,
            (Some(Class::Finalize), _) => CallKind::Finalize,
            // The receive that follows a probe does its waiting.
            (Some(Class::Probe), _) | (_, Category::Poll) => CallKind::Poll,
            (_, Category::Other) => CallKind::Local,
            _ => CallKind::Fixed,
        };
        let kinds: FxHashMap<_, _> =
            meta.functions.iter().map(|function| (function.name, kind(function))).collect();
        let timed = |row: &TimedRow| {
            let own_ns =
                if meta.emulated { row.cpu_ns.unwrap_or(0) as i64 } else { row.computing_ns() };
            let (kind, compute_ns) = match row.depth {
                0 => (kinds.get(&row.function).copied().unwrap_or(CallKind::Fixed), own_ns),
                _ => (CallKind::Nested, 0),
            };
            let end_ns =
                row.end_ns().unwrap_or(meta.ranks[row.rank.index()].to_ns).max(row.start_ns);
            Self { thread: row.thread, kind, start_ns: row.start_ns, end_ns, compute_ns }
        };
        let add = |calls: &mut Vec<_>, _, rows: &[_]| calls.extend(rows.iter().map(timed));
        calls::read(&loader.trace.table()?, meta.ranks.len(), add)
    }
}

impl TimedGraph {
    /// Also returns how many messages and collectives were left out. `cpu_waits` are no computation.
    pub fn load(loader: &Loader, cpu_waits: Option<&CpuWaits>) -> Result<(Self, u64), TraceError> {
        let calls = TimedCall::load(loader)?;
        let table = loader.trace.table::<SizedRow>()?;
        let messages = collect(&table, |row| {
            let message = Message::of(row.into(), &calls, row.bytes)?;
            let arrival = message.arrival?;
            Some(Message { receive: message.receive.or(Some(arrival)), ..message })
        })?;
        let (collectives, partial) = whole_collectives(loader, &calls)?;
        let left_out = table.rows() - messages.len() as u64 + partial;
        let mut graph = Self::new(calls, messages, collectives);
        let ranks = graph.calls.par_iter_mut().zip(&graph.events).enumerate();
        let lanes = Lanes::of(loader.meta);
        ranks.for_each(|(rank, (calls, events))| {
            let of_threads = |waits: &CpuWaits| {
                lanes.of_rank(Rank(rank as u32)).map(|track| waits.sum_of([track])).collect()
            };
            let waiting: Vec<_> = cpu_waits.map(of_threads).unwrap_or_default();
            add_gaps(loader.meta, rank, calls, events, &waiting);
        });
        Ok((graph, left_out))
    }
}

/// Also returns how many lack a member.
fn whole_collectives(
    loader: &Loader,
    calls: &[Vec<TimedCall>],
) -> Result<(Collectives, u64), TraceError> {
    let comms = &loader.comms;
    let mut parts = Part::read(loader, calls)?;
    parts.retain(|part| {
        part.done.is_some()
            && calls[part.rank.index()][part.call.index()].kind != CallKind::Nested
            && comms.position(part.comm, part.rank).is_some_and(|at| at < comms.size(part.comm))
    });
    let Collectives { all, mut parts } = Collectives::of(loader, parts);
    let is_whole =
        |part: &Part| all[part.collective as usize].parts.len() == comms.size(part.comm) as usize;
    if parts.iter().all(is_whole) {
        return Ok((Collectives { all, parts }, 0));
    }
    parts.retain(is_whole);
    let whole = Collectives::of(loader, parts);
    let partial = all.len() - whole.all.len();
    Ok((whole, partial as u64))
}

/// The time between two calls of a thread is computation, except in a loop that only polls.
fn add_gaps(
    meta: &Meta,
    rank: usize,
    calls: &mut [TimedCall],
    events: &[Event],
    waiting: &[Waiting],
) {
    let mut free_ns = FxHashMap::default();
    for number in 0..calls.len() {
        let last = number.checked_sub(1).map(|last| calls[last]);
        let call = &mut calls[number];
        if call.kind != CallKind::Nested && !meta.emulated {
            let first_ns =
                meta.begin_ns.max(if number == 0 { meta.ranks[rank].from_ns } else { 0 });
            let since_ns = free_ns.insert(call.thread, call.end_ns).unwrap_or(first_ns);
            let waited_ns = waiting
                .get(call.thread as usize)
                .map_or(0, |thread| thread.within(since_ns, call.start_ns));
            call.compute_ns +=
                call.start_ns.saturating_sub(since_ns).saturating_sub(waited_ns).max(0);
        }
        let Some(last) = last else { continue };
        let gap_ns = call.start_ns.saturating_sub(last.end_ns);
        if (last.kind, call.kind, last.thread) == (CallKind::Poll, CallKind::Poll, call.thread)
            && gap_ns <= POLL_GAP_NS
            && events.binary_search_by_key(&(number - 1), |event| event.call()).is_err()
        {
            call.compute_ns = (call.compute_ns - gap_ns).max(0);
        }
    }
}
