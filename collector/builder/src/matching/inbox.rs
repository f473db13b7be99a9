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

#[derive(Default)]
pub struct Inbox<'a> {
    senders: FxHashMap<u32, Reader<'a, SendOp>>,
    /// Sends that were read on the way to a later one.
    passed_over: FxHashMap<Channel, VecDeque<SendOp>>,
    held: usize,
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
    pub fn of(senders: impl Iterator<Item = (u32, Reader<'a, SendOp>)>) -> Self {
        Self { senders: senders.collect(), ..Self::default() }
    }

    #[inline(always)]
    pub fn next(&mut self, channel: Channel) -> io::Result<Option<SendOp>> {
        if let Some(queue) = self.passed_over.get_mut(&channel) {
            let send = queue.pop_front();
            if queue.is_empty() {
                self.passed_over.remove(&channel);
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
            self.passed_over.entry(found).or_default().push_back(send);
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
        let mut held = Vec::from_iter(held.map(|(&channel, sends)| (sends[0].ns, channel)));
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
