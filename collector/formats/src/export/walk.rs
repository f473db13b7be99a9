//! Goes through a trace rank by rank. Each thread's events come in the order of time, and nest.

use std::path::Path;

use rankscope_trace::rows::Call;
use rankscope_trace::{CallTree, Meta, Rank, Stream, Table, Trace, TraceError};

use super::cut::Cut;
use super::links;
use super::marks::{self, Marks, longer_first};
use super::nesting::{Event, Item, Thread};
use super::samples::{Samples, Sums};
use super::spool::Spool;

pub struct Walk<'a> {
    pub trace: &'a Trace,
    pub meta: &'a Meta,
    pub tree: &'a CallTree,
    cut: &'a Cut,
    /// For temporary files.
    pub scratch: &'a Path,
    /// The messages that are left out for want of their calls.
    pub unlinked: u64,
    links: Spool,
    marks: Marks,
}

impl<'a> Walk<'a> {
    /// File access is among the events only if it `wants_io`.
    pub fn new(
        trace: &'a Trace,
        samples: &'a Samples,
        scratch: &'a Path,
        wants_io: bool,
    ) -> Result<Self, TraceError> {
        let (cut, tree, meta) = (samples.cut, &samples.tree, trace.meta());
        let (links, marks) = rayon::join(
            || links::sort(trace, cut, scratch),
            || Marks::sort(samples, scratch, wants_io),
        );
        let ((links, unlinked), marks) = (links?, marks?);
        Ok(Self { trace, meta, tree, cut, scratch, unlinked, links, marks })
    }

    /// With those that have only samples or file access.
    pub fn threads(&self, rank: Rank) -> u32 {
        self.marks.threads[rank.index()]
    }

    pub fn streams(&self, rank: Rank) -> &[Stream] {
        &self.meta.ranks[rank.index()].streams
    }

    /// Its threads, and then its streams.
    pub fn tracks(&self, rank: Rank) -> u32 {
        self.threads(rank) + self.streams(rank).len() as u32
    }

    pub fn samples(&self) -> Sums {
        self.marks.samples
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.meta.ranks.len() as u32).map(Rank)
    }

    /// `visit` gets a rank, a thread, a time, and what happens then.
    pub fn run<E: From<TraceError>>(
        &self,
        mut visit: impl FnMut(Rank, u32, i64, Event) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut calls =
            Calls { table: self.trace.table()?, cut: self.cut, chunks: 0, rows: Vec::new() };
        for (rank, info) in self.ranks().zip(&self.meta.ranks) {
            let Some((from_ns, to_ns)) = self.cut.extent_ns(rank, info) else { continue };
            let mut links = self.links.read(rank, links::unpack);
            let mut marks = self.marks.spool.read(rank, marks::unpack);
            let mut threads = Vec::from_iter((0..self.tracks(rank)).map(Thread::new));
            let mut visit = |thread, time_ns, event: Event| visit(rank, thread, time_ns, event);
            let mut next_call = calls.next_of(rank)?;
            // Calls are whole, so the first may begin before the cut.
            let from_ns = next_call.map_or(from_ns, |call| call.start_ns.clamp(0, from_ns));
            visit(0, from_ns, Event::Start)?;
            loop {
                let call_key = next_call.map(|call| longer_first(call.start_ns, call.end_ns()));
                let mark = marks.next_if(|key| call_key.is_none_or(|call_key| key <= call_key))?;
                let (start_ns, end_ns, item) = if let Some((key, mark)) = mark {
                    // A sample of the process's exit must not lengthen the rank's time.
                    let latest_ns = if let Item::Sample(_) = mark { to_ns } else { i64::MAX };
                    (key.0.min(latest_ns).max(from_ns), key.1.saturating_neg().min(to_ns), mark)
                } else if let Some(call) = next_call {
                    next_call = calls.next_of(rank)?;
                    let mut own = Vec::new();
                    // Those of earlier calls are outside the cut.
                    while let Some((key, link)) = links.next_if(|key| key.0 as u64 <= call.call)? {
                        own.extend((key.0 as u64 == call.call).then_some(link));
                    }
                    (call.start_ns, call.end_ns().unwrap_or(to_ns), Item::Call(call, own))
                } else {
                    break;
                };
                if let Some(thread) = threads.get_mut(item.thread(self.threads(rank)) as usize) {
                    thread.add(start_ns, end_ns, item, &mut visit)?;
                }
            }
            threads.into_iter().try_for_each(|thread| thread.finish(to_ns, &mut visit))?;
        }
        Ok(())
    }
}

/// The calls in the cut, in the table's order.
struct Calls<'a> {
    table: Table<Call>,
    cut: &'a Cut,
    chunks: usize,
    /// The next one last.
    rows: Vec<Call>,
}

impl Calls<'_> {
    fn next_of(&mut self, rank: Rank) -> Result<Option<Call>, TraceError> {
        loop {
            match (self.rows.pop_if(|call| call.rank <= rank), self.table.chunks().get(self.chunks))
            {
                (Some(call), _) if call.rank == rank => return Ok(Some(call)),
                (Some(_), _) => {}
                (None, Some(chunk)) if self.rows.is_empty() => {
                    self.chunks += 1;
                    if *chunk.ranks.end() >= rank && *chunk.times_ns.start() <= self.cut.end_ns {
                        self.rows = self.table.read(chunk)?;
                        self.rows.retain(|call| self.cut.has_call(call));
                        self.rows.reverse();
                    }
                }
                (None, _) => return Ok(None),
            }
        }
    }
}
