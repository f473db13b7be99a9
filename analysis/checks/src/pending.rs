//! The operations that are open where the logs end, and the messages that nobody has taken.

use std::collections::{BTreeMap, VecDeque};

use rankscope_graph::CallId;
use rankscope_trace::rows::{ANY, Matching, Message, Pending, PendingKind, SendMode};
use rankscope_trace::{Rank, Trace, TraceError, view};
use rustc_hash::FxHashMap;

view! { Received of messages { recv_ns } }

/// Messages on one channel cannot overtake each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel {
    pub dst: Rank,
    pub src: Rank,
    pub comm: u32,
    pub tag: i32,
}

impl Channel {
    /// Whether the receive or the probe accepts its source, its tag and its communicator.
    fn agrees_with(self, row: &Pending) -> [bool; 3] {
        let accepts = |asked, value| asked == Some(ANY) || asked == Some(value);
        [
            accepts(row.peer, self.src.0.cast_signed()),
            accepts(row.tag, self.tag),
            row.comm == Some(self.comm),
        ]
    }
}

/// A send for which no receive has been posted.
#[derive(Clone, Copy)]
pub struct Untaken {
    pub call: u64,
    message: Message,
    /// The receiver's log is whole, to the end of the process.
    pub is_final: bool,
}

pub struct Open {
    pub row: Pending,
    /// The other end has been posted, or a send needs none.
    pub is_met: bool,
    /// A send that cannot complete until then.
    pub is_synchronous: bool,
}

/// A message that a receive would take, but for one argument.
pub struct NearMiss {
    pub channel: Channel,
    pub send: CallId,
    pub differs_in: &'static str,
}

pub struct PendingOperations {
    /// By rank, then call.
    pub open: Vec<Open>,
    /// The oldest first; none is empty.
    pub untaken: BTreeMap<Channel, VecDeque<Untaken>>,
    /// Messages that an open wildcard receive accepts and has no room for, each as if it had taken it.
    pub too_long: Vec<Message>,
}

impl PendingOperations {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let mut pending = Self { open: Vec::new(), untaken: BTreeMap::new(), too_long: Vec::new() };
        let mut taken = FxHashMap::<(Channel, u64), u32>::default();
        let mut add = |message @ Message { dst, src, comm, tag, .. }| {
            let channel = Channel { dst, src, comm, tag };
            if let Some(receive) = message.recv_call {
                *taken.entry((channel, receive)).or_default() += 1;
            } else if let Some(call) = message.send_call {
                let is_final = message.matching == Matching::Unmatched;
                pending.untaken.entry(channel).or_default().push_back(Untaken {
                    call,
                    message,
                    is_final,
                });
            }
        };
        let messages = trace.table::<Message>()?;
        messages.fold_chunks(
            |chunk| messages.read_where(chunk, |row: &Received| row.recv_ns.is_none()),
            |unfinished| unfinished.into_iter().for_each(&mut add),
        )?;
        for row in trace.table::<Pending>()?.read_all()? {
            let is_met = match (row.kind, row.peer, row.tag, row.comm) {
                (PendingKind::Receive, Some(src @ 0..), Some(tag @ 0..), Some(comm)) => {
                    let channel = Channel { dst: row.rank, src: Rank(src as u32), comm, tag };
                    let left = taken.entry((channel, row.call)).or_default();
                    std::mem::replace(left, left.saturating_sub(1)) > 0
                }
                // Only a status would tell what a wildcard took, so it gets the first that fits.
                (PendingKind::Receive, ..) => pending.take_for(&row),
                _ => false,
            };
            pending.open.push(Open { row, is_met, is_synchronous: false });
        }
        pending.meet_sends_and_probes();
        Ok(pending)
    }

    fn take_for(&mut self, receive: &Pending) -> bool {
        let Some(channel) = self.find(receive, [true; 3]) else { return false };
        let sends = self.untaken.entry(channel).or_default();
        let taken = sends.pop_front().map(|send| Message {
            recv_call: Some(receive.call),
            recv_bytes: receive.recv_bytes,
            recv_init_call: receive.init_call,
            ..send.message
        });
        self.too_long
            .extend(taken.filter(|taken| taken.recv_bytes.is_some_and(|room| room < taken.bytes)));
        if sends.is_empty() {
            self.untaken.remove(&channel);
        }
        true
    }

    fn meet_sends_and_probes(&mut self) {
        let unmet: FxHashMap<_, _> = (self.untaken.iter())
            .flat_map(|(&channel, sends)| {
                sends.iter().map(move |send| ((channel, send.call), send.message.mode))
            })
            .collect();
        for index in 0..self.open.len() {
            let row = self.open[index].row;
            match (row.kind, row.peer, row.tag, row.comm) {
                (PendingKind::Send, Some(dst), Some(tag), Some(comm)) => {
                    let channel = Channel { dst: Rank(dst as u32), src: row.rank, comm, tag };
                    let mode = unmet.get(&(channel, row.call)).copied();
                    // A ready send without its receive is an error, in which MPI may block.
                    self.open[index].is_met = mode.is_none_or(|mode| mode == SendMode::Buffered);
                    self.open[index].is_synchronous = mode == Some(SendMode::Synchronous);
                }
                (PendingKind::Probe, ..) => {
                    self.open[index].is_met = self.find(&row, [true; 3]).is_some()
                }
                _ => {}
            }
        }
    }

    pub fn open_on(&self, rank: Rank) -> &[Open] {
        let from = self.open.partition_point(|open| open.row.rank < rank);
        let count = self.open[from..].partition_point(|open| open.row.rank == rank);
        &self.open[from..][..count]
    }

    /// The first channel to the rank whose source, tag and communicator agree with its call like this.
    fn find(&self, row: &Pending, agreement: [bool; 3]) -> Option<Channel> {
        let first = Channel { dst: row.rank, src: Rank(0), comm: 0, tag: i32::MIN };
        (self.untaken.range(first..).map(|(&channel, _)| channel))
            .take_while(|channel| channel.dst == row.rank)
            .find(|channel| channel.agrees_with(row) == agreement)
    }

    /// For a receive or a probe that is not met.
    pub fn near_miss(&self, row: &Pending) -> Option<NearMiss> {
        let wrong = [
            ([true, false, true], "tag"),
            ([true, true, false], "communicator"),
            ([false, true, true], "source"),
        ];
        wrong.into_iter().find_map(|(agreement, differs_in)| {
            let channel = self.find(row, agreement)?;
            let first = self.untaken[&channel].front()?;
            let send = (channel.src, first.message.send_init_call.unwrap_or(first.call));
            Some(NearMiss { channel, send, differs_in })
        })
    }
}
