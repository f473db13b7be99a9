//! The operations that are open where the logs end, and the messages that nobody has taken.

use std::collections::{BTreeMap, VecDeque};

use rankscope_trace::rows::{ANY, Matching, Message, Pending, PendingKind, SendMode};
use rankscope_trace::{Rank, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::context::CallId;
use rankscope_query::scan::fold_chunks;

/// Messages on one channel cannot overtake each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel {
    pub dst: Rank,
    pub src: Rank,
    pub comm: u32,
    pub tag: i32,
}

impl Channel {
    fn of(message: &Message) -> Self {
        Self { dst: message.dst, src: message.src, comm: message.comm, tag: message.tag }
    }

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
    mode: SendMode,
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

pub struct Leftovers {
    /// By rank, then call.
    pub open: Vec<Open>,
    /// The oldest first; none is empty.
    pub untaken: BTreeMap<Channel, VecDeque<Untaken>>,
}

impl Leftovers {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let mut leftovers = Self { open: Vec::new(), untaken: BTreeMap::new() };
        let mut taken = FxHashMap::<(Channel, u64), u32>::default();
        unfinished_messages(trace, |message| match (message.recv_call, message.send_call) {
            (Some(receive), _) => *taken.entry((Channel::of(message), receive)).or_default() += 1,
            (None, Some(call)) => {
                leftovers.untaken.entry(Channel::of(message)).or_default().push_back(Untaken {
                    call,
                    mode: message.mode,
                    is_final: message.matching == Matching::Unmatched,
                })
            }
            (None, None) => {}
        })?;
        for row in trace.table::<Pending>()?.read_all()? {
            let is_met = match (row.kind, row.peer, row.tag, row.comm) {
                (PendingKind::Receive, Some(src @ 0..), Some(tag @ 0..), Some(comm)) => {
                    let channel = Channel { dst: row.rank, src: Rank(src as u32), comm, tag };
                    let left = taken.entry((channel, row.call)).or_default();
                    std::mem::replace(left, left.saturating_sub(1)) > 0
                }
                // Only a status would tell what a wildcard took, so it gets the first that fits.
                (PendingKind::Receive, ..) => leftovers.take_for(&row),
                _ => false,
            };
            leftovers.open.push(Open { row, is_met, is_synchronous: false });
        }
        leftovers.meet_sends_and_probes();
        Ok(leftovers)
    }

    fn take_for(&mut self, receive: &Pending) -> bool {
        let Some(channel) = self.fitting(receive) else { return false };
        let sends = self.untaken.entry(channel).or_default();
        sends.pop_front();
        if sends.is_empty() {
            self.untaken.remove(&channel);
        }
        true
    }

    fn meet_sends_and_probes(&mut self) {
        let unmet: FxHashMap<_, _> = (self.untaken.iter())
            .flat_map(|(&channel, sends)| sends.iter().map(move |it| ((channel, it.call), it.mode)))
            .collect();
        for index in 0..self.open.len() {
            let row = self.open[index].row;
            match (row.kind, row.peer, row.tag, row.comm) {
                (PendingKind::Send, Some(dst), Some(tag), Some(comm)) => {
                    let channel = Channel { dst: Rank(dst as u32), src: row.rank, comm, tag };
                    let mode = unmet.get(&(channel, row.call)).copied();
                    self.open[index].is_met = mode.is_none_or(|mode| mode == SendMode::Buffered);
                    self.open[index].is_synchronous = mode == Some(SendMode::Synchronous);
                }
                (PendingKind::Probe, ..) => self.open[index].is_met = self.fitting(&row).is_some(),
                _ => {}
            }
        }
    }

    pub fn open_on(&self, rank: Rank) -> &[Open] {
        let from = self.open.partition_point(|it| it.row.rank < rank);
        let count = self.open[from..].partition_point(|it| it.row.rank == rank);
        &self.open[from..][..count]
    }

    fn channels_to(&self, dst: Rank) -> impl Iterator<Item = (Channel, &VecDeque<Untaken>)> {
        let first = Channel { dst, src: Rank(0), comm: 0, tag: i32::MIN };
        self.untaken
            .range(first..)
            .map(|(&to, sends)| (to, sends))
            .take_while(move |it| it.0.dst == dst)
    }

    fn fitting(&self, row: &Pending) -> Option<Channel> {
        self.channels_to(row.rank).map(|it| it.0).find(|it| it.agrees_with(row) == [true; 3])
    }

    /// For a receive or a probe that is not met.
    pub fn near_miss(&self, row: &Pending) -> Option<NearMiss> {
        let wrong = [
            ([true, false, true], "tag"),
            ([true, true, false], "communicator"),
            ([false, true, true], "source"),
        ];
        wrong.into_iter().find_map(|(agreement, differs_in)| {
            let (channel, sends) =
                self.channels_to(row.rank).find(|it| it.0.agrees_with(row) == agreement)?;
            Some(NearMiss { channel, send: (channel.src, sends.front()?.call), differs_in })
        })
    }
}

/// Visits those whose receive has not completed.
fn unfinished_messages(trace: &Trace, mut visit: impl FnMut(&Message)) -> Result<(), TraceError> {
    let table = trace.table::<Message>()?;
    let is_unfinished = |message: &&Message| message.recv_ns.is_none();
    let search = |chunk: &_| {
        let (mut has_any, mut rows) = (false, Vec::new());
        table.scan_chunk(chunk, Some(&["recv_ns"]), |batch| {
            has_any |= batch.iter().any(|row| is_unfinished(&row))
        })?;
        if has_any {
            table
                .scan_chunk(chunk, None, |batch| rows.extend(batch.iter().filter(is_unfinished)))?;
        }
        Ok(rows)
    };
    fold_chunks(&table, search, |rows: Vec<Message>| rows.iter().for_each(&mut visit))
}
