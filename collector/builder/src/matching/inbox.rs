//! Everything that was sent to one rank, handed out by channel. Each sender's list is read only as
//! far as it must be. Here, a channel's peer is the sender.

use std::collections::{BTreeMap, VecDeque};
use std::io;

use rustc_hash::FxHashMap;

use super::operations::flag::VOID;
use super::operations::{Channel, SendOp};
use super::spill_file::Reader;

/// Past this many sends in memory, a channel that is far ahead gets a reader of its own. An early
/// receive for a message at the end of the run would otherwise load all that come before it.
const MOST_PASSED_OVER: usize = 1 << 16;
/// Each may read a whole list.
const MOST_READERS_AHEAD: usize = 64;
/// Each search for a wildcard's message looks at all that were passed over.
const MOST_SEARCHED_CHANNELS: usize = 1 << 10;

/// How far an [`Inbox`] has come.
#[derive(Clone, Default)]
pub struct Places {
    senders: FxHashMap<u32, u64>,
    passed_over: FxHashMap<Channel, VecDeque<SendOp>>,
    ahead: BTreeMap<Channel, u64>,
}

impl Places {
    pub fn passed_over(&self) -> impl Iterator<Item = &SendOp> {
        self.passed_over.values().flatten()
    }
}

#[derive(Default)]
pub struct Inbox<'a> {
    senders: FxHashMap<u32, Reader<'a, SendOp>>,
    /// Sends that were read on the way to a later one.
    passed_over: FxHashMap<Channel, VecDeque<SendOp>>,
    held: usize,
    /// An empty one, to spare the allocator.
    spare: VecDeque<SendOp>,
    ahead: BTreeMap<Channel, Reader<'a, SendOp>>,
}

#[inline(always)]
fn next_from(
    src: u32,
    reader: &mut Reader<SendOp>,
    is_wanted: impl Fn(Channel) -> bool,
) -> io::Result<Option<SendOp>> {
    while let Some(send) = reader.read()? {
        if send.flags & VOID == 0 && is_wanted(Channel { peer: src, ..send.channel }) {
            return Ok(Some(send));
        }
    }
    Ok(None)
}

impl<'a> Inbox<'a> {
    /// `reader` reads a sender's list from a place on.
    pub fn at(
        places: Places,
        senders: &[u32],
        reader: impl Fn(u32, u64) -> Reader<'a, SendOp>,
    ) -> Self {
        let of_sender = |&src| (src, reader(src, places.senders.get(&src).copied().unwrap_or(0)));
        let of_channel = |(&channel, &place): (&Channel, _)| (channel, reader(channel.peer, place));
        Self {
            senders: senders.iter().map(of_sender).collect(),
            ahead: places.ahead.iter().map(of_channel).collect(),
            held: places.passed_over().count(),
            passed_over: places.passed_over,
            spare: VecDeque::new(),
        }
    }

    pub fn into_places(self) -> Places {
        Places {
            senders: self.senders.iter().map(|(&src, reader)| (src, reader.position())).collect(),
            passed_over: self.passed_over,
            ahead: self
                .ahead
                .iter()
                .map(|(&channel, reader)| (channel, reader.position()))
                .collect(),
        }
    }

    #[inline(always)]
    pub fn next(&mut self, channel: Channel) -> io::Result<Option<SendOp>> {
        if let Some(queue) = self.passed_over.get_mut(&channel) {
            let send = queue.pop_front();
            if queue.is_empty() {
                self.spare = self.passed_over.remove(&channel).unwrap_or_default();
            }
            self.held -= 1;
            return Ok(send);
        }
        let src = channel.peer;
        if let Some(reader) = self.ahead.get_mut(&channel) {
            return next_from(src, reader, |other| other == channel);
        }
        let Some(sender) = self.senders.get_mut(&src) else { return Ok(None) };
        while let Some(send) = next_from(src, sender, |other| !self.ahead.contains_key(&other))? {
            let found = Channel { peer: src, ..send.channel };
            if found == channel {
                return Ok(Some(send));
            }
            let queue = self.passed_over.entry(found);
            queue.or_insert_with(|| std::mem::take(&mut self.spare)).push_back(send);
            self.held += 1;
            if self.held > MOST_PASSED_OVER && self.ahead.len() < MOST_READERS_AHEAD {
                let reader = self.ahead.entry(channel).or_insert_with(|| sender.clone());
                return next_from(src, reader, |other| other == channel);
            }
        }
        Ok(None)
    }

    /// The channel of the first send that is left and that `accepts` takes, if no other sender has
    /// such a send too. `None` also where finding out would take too much memory.
    pub fn only_choice(
        &mut self,
        may_send: impl Fn(u32) -> bool,
        accepts: impl Fn(Channel) -> bool,
    ) -> io::Result<Option<Channel>> {
        if !self.ahead.is_empty() || self.passed_over.len() > MOST_SEARCHED_CHANNELS {
            return Ok(None);
        }
        let is_choice = |channel: Channel| may_send(channel.peer) && accepts(channel);
        let held = self.passed_over.iter().filter(|(channel, _)| is_choice(**channel));
        let mut held = Vec::from_iter(held.map(|(&channel, sends)| (sends[0].time, channel)));
        held.sort_unstable();
        let mut only = held.first().map(|&(_, channel)| channel);
        // One `MPI_Startall` sends several at one time, in any order.
        let is_tied = matches!(held[..], [(first, _), (second, _), ..] if first == second);
        if is_tied || held.iter().any(|(_, channel)| channel.peer != held[0].1.peer) {
            return Ok(None);
        }
        for (&src, sender) in self.senders.iter_mut().filter(|(src, _)| may_send(**src)) {
            while only.is_none_or(|only| only.peer != src) {
                let Some(send) = next_from(src, sender, |_| true)? else { break };
                let found = Channel { peer: src, ..send.channel };
                self.passed_over.entry(found).or_default().push_back(send);
                self.held += 1;
                if self.held > MOST_PASSED_OVER || (accepts(found) && only.replace(found).is_some())
                {
                    return Ok(None);
                }
            }
        }
        Ok(only)
    }

    /// Visits the sends that nobody asked for, with their senders, in order on each channel.
    pub fn drain(mut self, mut visit: impl FnMut(u32, &SendOp)) -> io::Result<()> {
        for (channel, sends) in BTreeMap::from_iter(self.passed_over) {
            sends.iter().for_each(|send| visit(channel.peer, send));
        }
        for (&channel, reader) in &mut self.ahead {
            while let Some(send) = next_from(channel.peer, reader, |other| other == channel)? {
                visit(channel.peer, &send);
            }
        }
        for (src, mut sender) in BTreeMap::from_iter(self.senders) {
            let is_unread = |channel| !self.ahead.contains_key(&channel);
            while let Some(send) = next_from(src, &mut sender, is_unread)? {
                visit(src, &send);
            }
        }
        Ok(())
    }
}
