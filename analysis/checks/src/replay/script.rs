//! Each rank's sends, receives and collectives, in the order in which it began and ended them.

use rankscope_trace::{Rank, TraceError};
use rayon::prelude::*;

use super::calls::{Calls, Number, Tick};
use super::meetings::{Meeting, Meetings, Part};
use super::messages::{self, Message};
use crate::context::Context;

/// The first three begin something, and the others may have to wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Send,
    Receive,
    Join,
    Arrival,
    Leave,
    SendDone,
}

const ACTS: [Act; 6] =
    [Act::Send, Act::Receive, Act::Join, Act::Arrival, Act::Leave, Act::SendDone];
const INDEX_BITS: u32 = 29;

/// A tick, an act, and the number of its message or part; it sorts in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event(u64);

impl Event {
    fn new(tick: Tick, act: Act, index: usize) -> Self {
        Self(u64::from(tick) << 32 | (act as u64) << INDEX_BITS | index as u64)
    }

    pub fn tick(self) -> Tick {
        (self.0 >> 32) as Tick
    }

    pub fn act(self) -> Act {
        ACTS[(self.0 as u32 >> INDEX_BITS) as usize]
    }

    pub fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }
}

pub struct Script {
    pub calls: Calls,
    pub messages: Vec<Message>,
    pub has_wildcards: bool,
    pub meetings: Meetings,
    /// By rank.
    pub events: Vec<Vec<Event>>,
}

impl Script {
    pub fn of(context: &Context, calls: Calls, meetings: Meetings) -> Result<Self, TraceError> {
        let messages = messages::read(context, &calls)?;
        let mut events = vec![Vec::new(); context.meta.ranks.len()];
        let mut add =
            |rank: Rank, index, [begin, end]: [Act; 2], [first, last]: [Option<Number>; 2]| {
                let (calls, events) = (calls.of_rank(rank), &mut events[rank.index()]);
                events.extend(first.map(|call| Event::new(calls.entry(call), begin, index)));
                events.extend(last.map(|call| Event::new(calls.exit(call), end, index)));
            };
        for (index, it) in messages.iter().enumerate() {
            add(it.src, index, [Act::Send, Act::SendDone], [Some(it.send), it.send_done.get()]);
            add(it.dst, index, [Act::Receive, Act::Arrival], [it.receive.get(), it.arrival.get()]);
        }
        for (index, it) in meetings.parts.iter().enumerate() {
            add(it.rank, index, [Act::Join, Act::Leave], [Some(it.call), it.done.get()]);
        }
        events.par_iter_mut().for_each(|events| events.sort_unstable());
        let has_wildcards = messages.iter().any(|message| message.any_source);
        Ok(Self { calls, messages, has_wildcards, meetings, events })
    }

    pub fn part(&self, event: Event) -> (&Part, &Meeting) {
        let part = &self.meetings.parts[event.index()];
        (part, &self.meetings.all[part.meeting as usize])
    }

    /// The call in which an event waits.
    pub fn waiting_call(&self, event: Event) -> Option<Number> {
        match event.act() {
            Act::Arrival => self.messages[event.index()].arrival.get(),
            Act::SendDone => self.messages[event.index()].send_done.get(),
            Act::Leave => self.part(event).0.done.get(),
            Act::Send | Act::Receive | Act::Join => None,
        }
    }
}
