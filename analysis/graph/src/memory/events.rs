//! Each rank's ends of dependencies, in the order in which it passed them.

use rankscope_trace::Rank;
use rayon::prelude::*;

use super::calls::{CallNumber, Tick};
use super::collectives::Collectives;
use super::messages::Message;
use super::ordered::CallOrder;

/// The first three come at a call's entry and begin something. The others may have to wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act {
    Receive,
    Send,
    Join,
    Arrival,
    Leave,
    SendDone,
}

const INDEX_BITS: u32 = 29;

/// The most calls, messages or parts in collectives that a graph in memory can number.
pub const MOST_ROWS: u64 = 250_000_000;

const _: () = assert!(MOST_ROWS < 1 << (INDEX_BITS - 1), "fences are parts too");

/// A tick, an act, and the number of its message or part; it sorts in that order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Event(u64);

impl Event {
    fn new(tick: Tick, act: Act, index: usize) -> Self {
        Self(u64::from(tick) << 32 | (act as u64) << INDEX_BITS | index as u64)
    }

    #[inline]
    pub fn tick(self) -> Tick {
        (self.0 >> 32) as Tick
    }

    #[inline]
    pub fn act(self) -> Act {
        use Act::*;
        [Receive, Send, Join, Arrival, Leave, SendDone][(self.0 as u32 >> INDEX_BITS) as usize]
    }

    #[inline]
    pub fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }
}

pub struct OrderedGraph {
    /// By rank.
    pub calls: Vec<CallOrder>,
    /// By destination, then in the order of posting the receives; those without one come last.
    pub messages: Vec<Message>,
    pub collectives: Collectives,
    /// By rank.
    pub events: Vec<Vec<Event>>,
}

impl OrderedGraph {
    pub(super) fn new(
        calls: Vec<CallOrder>,
        messages: Vec<Message>,
        collectives: Collectives,
    ) -> Self {
        let mut events = vec![Vec::new(); calls.len()];
        let mut add =
            |rank: Rank, index, acts: [Act; 2], [first, last]: [Option<CallNumber>; 2]| {
                let (calls, events) = (&calls[rank.index()], &mut events[rank.index()]);
                events.extend(first.map(|call| Event::new(calls.ticks(call)[0], acts[0], index)));
                events.extend(last.map(|call| Event::new(calls.ticks(call)[1], acts[1], index)));
            };
        for (index, message) in messages.iter().enumerate() {
            let &Message { src, dst, send, send_done, receive, arrival, .. } = message;
            add(src, index, [Act::Send, Act::SendDone], [Some(send), send_done]);
            add(dst, index, [Act::Receive, Act::Arrival], [receive, arrival]);
        }
        for (index, part) in collectives.parts.iter().enumerate() {
            add(part.rank, index, [Act::Join, Act::Leave], [Some(part.call), part.done]);
        }
        events.par_iter_mut().for_each(|events| events.sort_unstable());
        Self { calls, messages, collectives, events }
    }

    #[inline]
    pub fn entry(&self, rank: Rank, call: CallNumber) -> Tick {
        self.calls[rank.index()].ticks(call)[0]
    }

    #[inline]
    pub fn exit(&self, rank: Rank, call: CallNumber) -> Tick {
        self.calls[rank.index()].ticks(call)[1]
    }
}
