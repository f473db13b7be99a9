//! Sorts the edges of messages and collectives by the calls that they belong to.

use rankscope_trace::rows::{Collective, Message, SendMode};
use rankscope_trace::{Rank, Row, Trace, TraceError};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::edge::{Edge, Gate};
use super::spill::Place;
use super::{Spill, Spilled, Varints, WaitKind};
use crate::communicators::Communicators;

/// From this size on, a send on the ideal network waits for its receive, as in BSC's tools.
const EAGER_LIMIT: u64 = 32 << 10;
/// The edges of this many calls of a rank are in memory at a time.
const PAGE_CALLS: u64 = 1 << 11;

type PageNumber = (Rank, u64);

pub struct Links {
    spilled: Spilled,
    pages: FxHashMap<PageNumber, Vec<Place>>,
}

/// The edges from one chunk of a table.
#[derive(Default)]
pub struct Sorter {
    pages: Vec<(PageNumber, Varints)>,
    places: FxHashMap<PageNumber, usize>,
    /// By the low bits of the rank: where its last page was.
    recent: [usize; 16],
}

impl Sorter {
    #[inline(always)]
    pub fn add(&mut self, rank: Rank, call: u64, edge: Edge) {
        let (number, recent) = ((rank, call / PAGE_CALLS), rank.index() % self.recent.len());
        if self.pages.get(self.recent[recent]).is_none_or(|page| page.0 != number) {
            self.recent[recent] = self.place_of(number);
        }
        let page = &mut self.pages[self.recent[recent]].1;
        page.put(call % PAGE_CALLS);
        edge.write(page);
    }

    #[inline(never)]
    fn place_of(&mut self, number: PageNumber) -> usize {
        *self.places.entry(number).or_insert_with(|| {
            self.pages.push((number, Varints::default()));
            self.pages.len() - 1
        })
    }

    fn add_message(&mut self, number: u64, message: &Message) {
        let &Message { src, dst, send_call: Some(send), recv_call: Some(receive), .. } = message
        else {
            return;
        };
        let Some(received) = message.recv_done_call else { return };
        let (sent, posted) = (Gate::send_of(number), Gate::receive_of(number));
        let binds = match message.mode {
            _ if message.send_done_call.is_none() => false,
            SendMode::Synchronous => true,
            SendMode::Buffered => false,
            _ => message.bytes >= EAGER_LIMIT,
        };
        let completion = Edge::wait(posted, WaitKind::LateReceiver).binding(binds);
        self.add(src, send, Edge::post(sent));
        self.add(src, message.send_done_call.unwrap_or(send), completion);
        self.add(dst, receive, Edge::post(posted));
        self.add(dst, received, Edge::wait(sent, WaitKind::LateSender));
    }
}

impl Links {
    pub fn of(trace: &Trace, communicators: &Communicators) -> Result<Self, TraceError> {
        let spill = Spill::default();
        let columns = [
            "src",
            "dst",
            "bytes",
            "mode",
            "send_call",
            "send_done_call",
            "recv_call",
            "recv_done_call",
        ];
        let of_messages = sort(trace, &columns, &spill, Sorter::add_message)?;
        let columns =
            ["rank", "comm", "persistent", "instance", "function", "call", "done_call", "root"];
        let of_collectives = sort(trace, &columns, &spill, |sorter, _, row: &Collective| {
            super::meetings::link(communicators, row, sorter)
        })?;
        let mut pages = FxHashMap::<_, Vec<_>>::default();
        for (page, place) in of_messages.into_iter().chain(of_collectives).flatten() {
            pages.entry(page).or_default().push(place);
        }
        Ok(Self { spilled: spill.finish()?, pages })
    }
}

/// `link` also gets the row's number.
fn sort<R: Row>(
    trace: &Trace,
    columns: &[&str],
    spill: &Spill,
    link: impl Fn(&mut Sorter, u64, &R) + Sync,
) -> Result<Vec<Vec<(PageNumber, Place)>>, TraceError> {
    let table = trace.table::<R>()?;
    let firsts = table
        .chunks()
        .iter()
        .scan(0, |next, chunk| Some(std::mem::replace(next, *next + chunk.rows as u64)));
    let chunks: Vec<_> = table.chunks().iter().zip(firsts).collect();
    let sort_chunk = |(chunk, mut number)| {
        let mut sorter = Sorter::default();
        table.scan_chunk(chunk, Some(columns), |rows| {
            for row in rows {
                link(&mut sorter, number, row);
                number += 1;
            }
        })?;
        Ok(sorter.pages.into_iter().map(|(page, edges)| (page, spill.add(edges.bytes()))).collect())
    };
    chunks.into_par_iter().map(sort_chunk).collect()
}

/// The edges of some consecutive calls of one rank.
#[derive(Default)]
pub struct Page {
    number: Option<PageNumber>,
    edges: Vec<Edge>,
    /// Where each call's edges end.
    ends: Vec<u32>,
    /// Kept for their memory.
    bytes: Varints,
    found: Vec<(usize, Edge)>,
}

impl Page {
    #[inline]
    pub fn turn_to(&mut self, links: &Links, rank: Rank, call: u64) -> Result<(), TraceError> {
        let number = (rank, call / PAGE_CALLS);
        if self.number.replace(number) == Some(number) { Ok(()) } else { self.load(links, number) }
    }

    /// Those of `calls` calls from this one on, as far as the page goes.
    #[inline]
    pub fn edges(&self, call: u64, calls: usize) -> &[Edge] {
        let end_before = |call: usize| {
            self.ends[..call.min(self.ends.len())].last().map_or(0, |&end| end as usize)
        };
        let first = (call % PAGE_CALLS) as usize;
        &self.edges[end_before(first)..end_before(first + calls)]
    }

    fn load(&mut self, links: &Links, number: PageNumber) -> Result<(), TraceError> {
        self.ends.clear();
        let Self { bytes, found, .. } = self;
        found.clear();
        for &place in links.pages.get(&number).into_iter().flatten() {
            bytes.load(&links.spilled, place)?;
            while !bytes.is_read() {
                found.push((bytes.get() as usize, Edge::read(bytes)));
            }
        }
        // A counting sort, in which `ends` holds each call's count, then its start, then its end.
        self.ends.resize(found.iter().map(|(call, _)| call + 1).max().unwrap_or(0), 0);
        found.iter().for_each(|&(call, _)| self.ends[call] += 1);
        self.ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        self.edges.resize(found.len(), Edge::default());
        for &(call, edge) in &*found {
            self.edges[self.ends[call] as usize] = edge;
            self.ends[call] += 1;
        }
        Ok(())
    }
}
