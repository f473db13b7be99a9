//! Turns a thread's calls, regions, states, samples and file access into events that nest.

use rankscope_trace::rows::{Call, DeviceEvent, Io, Region, Sample, State};
use rankscope_trace::{Rank, TraceError};

use super::links::Link;
use super::spool::spooled;

spooled! { Region { rank, thread, name, kind, start_ns, duration_ns, site } }
spooled! { State { rank, thread, time_ns, source, name, value } }
spooled! { Sample { rank, thread, time_ns, duration_ns, state, frame, count } }
spooled! {
    Io { rank, thread, operation, path, start_ns, duration_ns, count, span_ns, bytes, offset, site, in_mpi }
}

spooled! { DeviceEvent { rank, thread, stream, kind, name, start_ns, duration_ns, bytes, correlation, site, collective, members } }

/// How far out a region looks for a call around it.
const NESTED: usize = 8;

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
    Sample(&'a Sample),
    /// At its start. Folded runs overlap, so it need not nest.
    Io(&'a Io),
    /// Its beginning if true, and else its end. Work comes as on a thread after the rank's own.
    Device(&'a DeviceEvent, bool),
}

pub enum Item {
    Call(Call, Vec<Link>),
    Region(Region),
    Value(State),
    Sample(Sample),
    Io(Io),
    Device(DeviceEvent),
}

impl Item {
    /// The streams follow the rank's `threads`.
    pub fn thread(&self, threads: u32) -> u32 {
        match *self {
            Self::Device(DeviceEvent { stream: Some(stream), .. }) => {
                threads.saturating_add(stream)
            }
            Self::Device(DeviceEvent { thread, .. })
            | Self::Call(Call { thread, .. }, _)
            | Self::Region(Region { thread, .. })
            | Self::Value(State { thread, .. })
            | Self::Sample(Sample { thread, .. })
            | Self::Io(Io { thread, .. }) => thread,
        }
    }
}

/// Gets a thread, a time, and what happens then.
pub trait Visit<E>: FnMut(u32, i64, Event) -> Result<(), E> {}
impl<E, F: FnMut(u32, i64, Event) -> Result<(), E>> Visit<E> for F {}

pub struct Thread {
    number: u32,
    /// Each with its end; the innermost last.
    open: Vec<(i64, Item)>,
    /// How many of those are calls.
    calls: usize,
    now_ns: i64,
}

impl Thread {
    pub fn new(number: u32) -> Self {
        Self { number, open: Vec::new(), calls: 0, now_ns: 0 }
    }

    /// Items come in the order of their starts.
    pub fn add<E>(
        &mut self,
        start_ns: i64,
        mut end_ns: i64,
        item: Item,
        visit: &mut impl Visit<E>,
    ) -> Result<(), E> {
        while self.open.last().is_some_and(|&(end_ns, _)| end_ns <= start_ns) {
            self.close(start_ns, visit)?;
        }
        // A stream's kernels may overlap a little, and are no parts of each other.
        if let Item::Device(DeviceEvent { stream: Some(_), .. }) = item {
            self.close(start_ns, visit)?;
        }
        let is_call = |(_, item): &&(i64, Item)| matches!(item, Item::Call(..));
        if let Item::Call(call, _) = &item {
            // A call that a callback jumped out of never returned, and yet is over.
            while self.calls > call.depth as usize {
                self.close(start_ns, visit)?;
            }
            self.calls += 1;
        } else if let Some((outer_ns, _)) = self.open.iter().rev().take(NESTED).find(is_call) {
            // Calls keep their times: a region inside one is cut, and one around it is held open.
            end_ns = end_ns.min(*outer_ns);
        }
        self.now_ns = self.now_ns.max(start_ns);
        match &item {
            Item::Call(call, links) => visit(self.number, self.now_ns, Event::Enter(call, links))?,
            Item::Region(region) => visit(self.number, self.now_ns, Event::Begin(region))?,
            Item::Device(row) => visit(self.number, self.now_ns, Event::Device(row, true))?,
            Item::Value(state) => return visit(self.number, self.now_ns, Event::Value(state)),
            Item::Sample(sample) => return visit(self.number, self.now_ns, Event::Sample(sample)),
            Item::Io(io) => return visit(self.number, self.now_ns, Event::Io(io)),
        }
        self.open.push((end_ns, item));
        Ok(())
    }

    pub fn finish<E>(mut self, to_ns: i64, visit: &mut impl Visit<E>) -> Result<(), E> {
        (0..self.open.len()).try_for_each(|_| self.close(i64::MAX, visit))?;
        visit(self.number, self.now_ns.max(to_ns), Event::Finish)
    }

    /// Ends the innermost item.
    fn close<E>(&mut self, latest_ns: i64, visit: &mut impl Visit<E>) -> Result<(), E> {
        let Some((end_ns, item)) = self.open.pop() else { return Ok(()) };
        self.calls -= usize::from(matches!(item, Item::Call(..)));
        self.now_ns = self.now_ns.max(end_ns.min(latest_ns));
        match &item {
            Item::Call(call, links) => visit(self.number, self.now_ns, Event::Leave(call, links)),
            Item::Region(region) => visit(self.number, self.now_ns, Event::End(region)),
            Item::Device(row) => visit(self.number, self.now_ns, Event::Device(row, false)),
            Item::Value(_) | Item::Sample(_) | Item::Io(_) => Ok(()),
        }
    }
}
