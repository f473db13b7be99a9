//! Goes through a trace rank by rank. Each thread's events come in the order of time, and nest.

use std::path::Path;

use rankscope_trace::rows::{Call, Region, State, StateSource};
use rankscope_trace::{Label, Meta, Rank, Row, Table, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::{Cut, Link, links};
use crate::import::MOST_THREADS;
use crate::sorter::{Batch, Key, Sorted, Sorter};

pub enum Event<'a> {
    /// The rank's first and last; the last comes for each thread.
    Start,
    Finish,
    Enter(&'a Call, &'a [Link]),
    /// Also at the end of a call that never returned.
    Leave(&'a Call, &'a [Link]),
    Begin(&'a Region),
    End(&'a Region),
    Value(&'a State),
}

pub struct Walk<'a> {
    pub trace: &'a Trace,
    pub meta: &'a Meta,
    pub cut: &'a Cut,
    /// For temporary files.
    pub scratch: &'a Path,
    /// The messages that are left out for want of their calls.
    pub unlinked: u64,
    links: Sorter,
    /// Regions and states.
    marks: Sorter,
    labels: Vec<Label>,
}

const SOURCES: [StateSource; 4] =
    [StateSource::Peruse, StateSource::MpiT, StateSource::Derived, StateSource::Imported];

enum Item {
    Call(Call, Vec<Link>),
    Region(Region),
    Value(State),
}

#[derive(Default)]
struct Thread {
    /// Each with its end; the innermost last.
    open: Vec<(i64, Item)>,
    now_ns: i64,
}

impl<'a> Walk<'a> {
    pub fn new(trace: &'a Trace, cut: &'a Cut, scratch: &'a Path) -> Result<Self, TraceError> {
        let (links, marks) = (Sorter::create_in(scratch)?, Sorter::create_in(scratch)?);
        let (unlinked, labels) =
            rayon::join(|| links::sort(trace, cut, &links), || sort_marks(trace, cut, &marks));
        Ok(Self {
            trace,
            meta: trace.meta(),
            cut,
            scratch,
            unlinked: unlinked?,
            links,
            marks,
            labels: labels?,
        })
    }

    pub fn threads(&self, rank: Rank) -> u32 {
        self.meta.ranks[rank.index()].threads.clamp(1, MOST_THREADS as u32)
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
        for rank in self.ranks() {
            let Some((from_ns, to_ns)) = self.cut.extent_ns(rank, &self.meta.ranks[rank.index()])
            else {
                continue;
            };
            let (mut links, mut marks) =
                (Links::new(self.links.read(rank.0), rank)?, self.marks.read(rank.0));
            let mut threads: Vec<_> = (0..self.threads(rank)).map(|_| Thread::default()).collect();
            let (mut call, mut mark) = (calls.next_of(rank)?, self.next_mark(rank, &mut marks)?);
            // Calls are whole, so the first may begin before the cut.
            let from_ns = call.map_or(from_ns, |it| it.start_ns.clamp(0, from_ns));
            visit(rank, 0, from_ns, Event::Start)?;
            loop {
                let call_key =
                    call.map(|it| (it.start_ns, it.end_ns().map_or(i64::MIN, |end_ns| -end_ns)));
                let (number, start_ns, end_ns, item) =
                    match (call, mark.take_if(|it| call_key.is_none_or(|key| it.0 <= key))) {
                        (_, Some(((start_ns, end_ns), number, item))) => {
                            mark = self.next_mark(rank, &mut marks)?;
                            (
                                number,
                                start_ns.max(from_ns),
                                end_ns.saturating_neg().min(to_ns),
                                item,
                            )
                        }
                        (Some(row), None) => {
                            call = calls.next_of(rank)?;
                            (
                                row.thread,
                                row.start_ns,
                                row.end_ns().unwrap_or(to_ns),
                                Item::Call(row, links.of(row.call)?),
                            )
                        }
                        (None, None) => break,
                    };
                if let Some(thread) = threads.get_mut(number as usize) {
                    thread.add((start_ns, end_ns), item, &mut |time_ns, event| {
                        visit(rank, number, time_ns, event)
                    })?;
                }
            }
            for (number, thread) in (0..).zip(&mut threads) {
                thread.close(|_, _| true, i64::MAX, &mut |time_ns, event| {
                    visit(rank, number, time_ns, event)
                })?;
                visit(rank, number, thread.now_ns.max(to_ns), Event::Finish)?;
            }
        }
        Ok(())
    }

    fn next_mark(
        &self,
        rank: Rank,
        marks: &mut Sorted,
    ) -> Result<Option<(Key, u32, Item)>, TraceError> {
        Ok(marks.next()?.map(|(key, mut words)| {
            let [is_region, thread, name, kind, value] = words.take();
            let (thread, name) = (thread as u32, self.labels[name as usize]);
            let item = match is_region {
                0 => Item::Value(State {
                    rank,
                    thread,
                    time_ns: key.0,
                    source: SOURCES[kind as usize],
                    name,
                    value: value.cast_signed(),
                }),
                _ => {
                    let (kind, site) =
                        (self.labels[kind as usize], value.checked_sub(1).map(|it| it as u32));
                    let duration_ns = (key.1 != i64::MIN).then(|| -key.1 - key.0);
                    Item::Region(Region {
                        rank,
                        thread,
                        name,
                        kind,
                        start_ns: key.0,
                        duration_ns,
                        site,
                    })
                }
            };
            (key, thread, item)
        }))
    }
}

impl Thread {
    fn add<E>(
        &mut self,
        (start_ns, mut end_ns): (i64, i64),
        item: Item,
        visit: &mut impl FnMut(i64, Event) -> Result<(), E>,
    ) -> Result<(), E> {
        self.close(|end_ns, _| end_ns <= start_ns, start_ns, visit)?;
        if let Item::Call(call, _) = &item {
            // A call that a callback jumped out of never returned, and yet is over.
            while self
                .open
                .iter()
                .filter(|it| matches!(it.1, Item::Call(..)))
                .nth(call.depth as usize)
                .is_some()
            {
                let depth = self.open.len();
                self.close(|_, open| open == depth, start_ns, visit)?;
            }
        } else if let Some((outer_ns, _)) =
            self.open.iter().rev().take(NESTED).find(|it| matches!(it.1, Item::Call(..)))
        {
            // Calls keep their times: a region inside one is cut, and one around it is held open.
            end_ns = end_ns.min(*outer_ns);
        }
        self.now_ns = self.now_ns.max(start_ns);
        match &item {
            Item::Call(call, links) => visit(self.now_ns, Event::Enter(call, links))?,
            Item::Region(region) => visit(self.now_ns, Event::Begin(region))?,
            Item::Value(state) => return visit(self.now_ns, Event::Value(state)),
        }
        self.open.push((end_ns, item));
        Ok(())
    }

    /// `is_over` gets the innermost's end, and how many are open.
    fn close<E>(
        &mut self,
        is_over: impl Fn(i64, usize) -> bool,
        latest_ns: i64,
        visit: &mut impl FnMut(i64, Event) -> Result<(), E>,
    ) -> Result<(), E> {
        while let open = self.open.len()
            && let Some((end_ns, item)) = self.open.pop_if(|it| is_over(it.0, open))
        {
            self.now_ns = self.now_ns.max(end_ns.min(latest_ns));
            match &item {
                Item::Call(call, links) => visit(self.now_ns, Event::Leave(call, links))?,
                Item::Region(region) => visit(self.now_ns, Event::End(region))?,
                Item::Value(_) => {}
            }
        }
        Ok(())
    }
}

/// How far out a region looks for a call around it.
const NESTED: usize = 8;

/// By rank and start, the longer first. Returns the names that the records number.
fn sort_marks(trace: &Trace, cut: &Cut, sorter: &Sorter) -> Result<Vec<Label>, TraceError> {
    let (mut batch, mut labels, mut numbers) = (Batch::default(), Vec::new(), FxHashMap::default());
    let mut number = |label| {
        *numbers.entry(label).or_insert_with(|| {
            labels.push(label);
            labels.len() as u64 - 1
        })
    };
    each_row(trace, sorter, &mut batch, |batch, it: &Region| {
        let end_ns = it.duration_ns.map(|ns| it.start_ns.saturating_add(ns));
        if cut.has(it.rank) && cut.touches(it.start_ns, end_ns) {
            let words = [
                1,
                it.thread.into(),
                number(it.name),
                number(it.kind),
                it.site.map_or(0, |it| u64::from(it) + 1),
            ];
            batch.push_words(
                it.rank.0,
                (it.start_ns, end_ns.map_or(i64::MIN, i64::saturating_neg)),
                &words,
            );
        }
    })?;
    each_row(trace, sorter, &mut batch, |batch, it: &State| {
        if cut.has(it.rank) && cut.touches(it.time_ns, Some(it.time_ns)) {
            let words =
                [0, it.thread.into(), number(it.name), it.source as u64, it.value.cast_unsigned()];
            batch.push_words(it.rank.0, (it.time_ns, i64::MAX), &words);
        }
    })?;
    sorter.add(&mut batch)?;
    Ok(labels)
}

fn each_row<R: Row>(
    trace: &Trace,
    sorter: &Sorter,
    batch: &mut Batch,
    mut add: impl FnMut(&mut Batch, &R),
) -> Result<(), TraceError> {
    let table = trace.table::<R>()?;
    table.chunks().iter().try_for_each(|chunk| {
        table.scan_chunk(chunk, None, |rows| rows.iter().for_each(|row| add(batch, row)))?;
        sorter.add_if_full(batch)
    })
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
                        self.rows = self.table.read_chunk(chunk, None)?;
                        self.rows.retain(|call| self.cut.has_call(call));
                        self.rows.reverse();
                    }
                }
                (None, _) => return Ok(None),
            }
        }
    }
}

struct Links<'a> {
    sorted: Sorted<'a>,
    rank: Rank,
    next: Option<(u64, Link)>,
}

impl<'a> Links<'a> {
    fn new(sorted: Sorted<'a>, rank: Rank) -> Result<Self, TraceError> {
        let mut links = Self { sorted, rank, next: None };
        links.step().map(|()| links)
    }

    fn step(&mut self) -> Result<(), TraceError> {
        self.next = self
            .sorted
            .next()?
            .map(|(key, words)| (key.0.cast_unsigned(), Link::read(self.rank, words)));
        Ok(())
    }

    /// Skips those of earlier calls, which are outside the cut.
    fn of(&mut self, call: u64) -> Result<Vec<Link>, TraceError> {
        let mut links = Vec::new();
        while let Some((owner, link)) = self.next.filter(|it| it.0 <= call) {
            links.extend((owner == call).then_some(link));
            self.step()?;
        }
        Ok(links)
    }
}
