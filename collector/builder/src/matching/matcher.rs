//! Matches everything that was sent to one rank. It streams the receives in the order of posting.

use std::io;

use rankscope_trace::Rank;
use rankscope_trace::rows::{Matching, Message};
use rustc_hash::{FxHashMap, FxHashSet};

use super::inbox::{Inbox, Places};
use super::operations::flag::*;
use super::operations::{Channel, Coverage, NONE, RankOperations, ReceiveOp, SendOp};
use super::outcome::Outcome;
use super::spill_file::SpillFile;

/// The operations of all ranks.
pub struct RunOperations {
    ranks: Vec<RankOperations>,
    /// By destination: who sent to it.
    sources: Vec<Vec<u32>>,
    has_all_sends: bool,
}

/// How far the matching for one destination has come.
#[derive(Clone, Default)]
pub struct Bookmark {
    pub receives: u64,
    places: Places,
    leads: FxHashMap<Channel, i64>,
    doubts: Wildcards,
    freed: Wildcards,
}

impl Bookmark {
    /// Whether all the sends that it holds have ended.
    pub fn is_final(&self) -> bool {
        self.places.passed_over().all(|send| send.flags & ENDED != 0)
    }
}

struct Matcher<'a, C> {
    dst: Rank,
    clock: C,
    ranks: &'a [RankOperations],
    /// Receives that later calls posted are uncertain.
    last_certain_call: u64,
    inbox: Inbox<'a>,
    /// Where a size limit dropped the start: how many sends lost their receives, or if negative,
    /// how many receives lost their sends.
    leads: FxHashMap<Channel, i64>,
    /// Receives that never told what they took.
    doubts: Wildcards,
    /// Those of them that are over, or were freed, and so may have taken what is left.
    freed: Wildcards,
    /// No rank's log lacks a send.
    has_all_sends: bool,
}

/// By communicator, source and tag.
#[derive(Clone, Default)]
struct Wildcards(FxHashSet<(u32, Option<u32>, Option<i32>)>);

impl Wildcards {
    fn add(&mut self, &ReceiveOp { channel, flags, .. }: &ReceiveOp) {
        let source = (flags & ANY_SOURCE == 0).then_some(channel.peer);
        self.0.insert((channel.comm, source, (flags & ANY_TAG == 0).then_some(channel.tag)));
    }

    #[inline(always)]
    fn accept(&self, channel: Channel) -> bool {
        let has = |source, tag| self.0.contains(&(channel.comm, source, tag));
        let has_source = |source| has(source, None) || has(source, Some(channel.tag));
        !self.0.is_empty() && (has_source(None) || has_source(Some(channel.peer)))
    }
}

impl RunOperations {
    pub fn new(ranks: Vec<RankOperations>) -> Self {
        let mut sources = vec![Vec::new(); ranks.len()];
        for (src, sender) in (0..).zip(&ranks) {
            sender.sends.keys().for_each(|&dst| sources[dst as usize].push(src));
        }
        let is_whole = |coverage: &Coverage| coverage.to_the_end && coverage.kept_from.is_none();
        let has_all_sends = ranks.iter().all(|rank| is_whole(&rank.coverage));
        Self { ranks, sources, has_all_sends }
    }

    pub fn receives(&self, dst: Rank) -> u64 {
        self.ranks[dst.index()].receives.records()
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.ranks.iter().map(RankOperations::spilled_bytes).sum()
    }

    /// Goes on from `mark` until so many receives are done, or else to the end. `clock` turns a rank's
    /// times into those of the trace.
    pub fn match_destination<'a>(
        &'a self,
        dst: Rank,
        (mark, until): (&mut Bookmark, Option<u64>),
        file_of: impl Fn(Rank) -> &'a SpillFile,
        clock: impl Fn(Rank, i64) -> i64,
        mut report: impl FnMut(Outcome),
    ) -> io::Result<()> {
        let reader = |src: u32, place| {
            self.ranks[src as usize].sends[&dst.0].reader(file_of(Rank(src)), place)
        };
        let Bookmark { receives, places, leads, doubts, freed } = std::mem::take(mark);
        let own = &self.ranks[dst.index()];
        let mut matcher = Matcher {
            dst,
            clock,
            ranks: &self.ranks,
            last_certain_call: own.coverage.first_lost_receive.unwrap_or(NONE),
            inbox: Inbox::at(places, &self.sources[dst.index()], reader),
            leads,
            doubts,
            freed,
            has_all_sends: self.has_all_sends,
        };
        let mut receives = own.receives.reader(file_of(dst), receives);
        while receives.position() < until.unwrap_or(u64::MAX)
            && let Some(mut receive) = receives.read()?
        {
            receive.posted = (matcher.clock)(dst, receive.posted);
            receive.ended = (matcher.clock)(dst, receive.ended);
            matcher.take_for(&receive, &mut report)?;
        }
        let inbox = std::mem::take(&mut matcher.inbox);
        if until.is_none() {
            return inbox.drain(|src, send| report(matcher.leftover(src, send)));
        }
        let Matcher { leads, doubts, freed, .. } = matcher;
        let (receives, places) = (receives.position(), inbox.into_places());
        *mark = Bookmark { receives, places, leads, doubts, freed };
        Ok(())
    }
}

impl<C: Fn(Rank, i64) -> i64> Matcher<'_, C> {
    #[inline]
    fn coverage(&self, rank: u32) -> &Coverage {
        &self.ranks[rank as usize].coverage
    }

    #[inline(always)]
    fn take_for(
        &mut self,
        receive: &ReceiveOp,
        report: &mut impl FnMut(Outcome),
    ) -> io::Result<()> {
        let (mut channel, has) = (receive.channel, |flag| receive.flags & flag != 0);
        let mut unresolved = has(ANY_SOURCE | ANY_TAG) && !has(RESOLVED | VOID | OUTSIDE);
        if has(UNTOLD)
            && let Some(only) = self.deduce(receive)?
        {
            (channel, unresolved) = (only, false);
        }
        if unresolved || has(IN_DOUBT) {
            self.doubts.add(receive);
            if has(FREED | UNTOLD | IN_DOUBT) {
                self.freed.add(receive);
            }
        }
        if unresolved || has(VOID | OUTSIDE) || !self.catch_up(channel, report)? {
            report(Outcome::ReceiveAlone { receive, unexplained: false });
            return Ok(());
        }
        if let Some(send) = self.inbox.next(channel)? {
            let is_uncertain = self.doubts.accept(channel)
                || (send.flags | receive.flags) & UNCERTAIN != 0
                || receive.bytes > send.bytes
                || (receive.call > self.last_certain_call && receive.call != NONE);
            let matching = if is_uncertain { Matching::Uncertain } else { Matching::Matched };
            report(self.message(channel.peer, &send, Some(receive), matching));
        } else {
            let unexplained = has(ENDED)
                && !has(UNCERTAIN)
                && self.coverage(channel.peer).to_the_end
                && !self.doubts.accept(channel);
            report(Outcome::ReceiveAlone { receive, unexplained });
        }
        Ok(())
    }

    /// One sender's messages cannot overtake each other. So if only one has any left that a wildcard
    /// accepts, the receive took the first of them.
    #[cold]
    fn deduce(&mut self, receive: &ReceiveOp) -> io::Result<Option<Channel>> {
        let (asked, has) = (receive.channel, |flag| receive.flags & flag != 0);
        if !self.has_all_sends || has(IN_DOUBT | OPEN_TO_OUTSIDE) || !self.doubts.0.is_empty() {
            return Ok(None);
        }
        let may_send = |src| has(ANY_SOURCE) || src == asked.peer;
        let accepts = |channel: Channel| {
            (channel.comm, channel.lane) == (asked.comm, 0)
                && (has(ANY_TAG) || channel.tag == asked.tag)
        };
        let only = self.inbox.only_choice(may_send, accepts)?;
        Ok(only.filter(|only| !has(ANY_TAG) || self.coverage(only.peer).has_one_thread))
    }

    /// `None` if the counts cannot say how the channel's two ends line up.
    fn lead(&mut self, channel: Channel) -> Option<&mut i64> {
        let dropped = |coverage: &Coverage, count: Option<&u64>| match coverage.kept_from {
            Some(_) => count.map(|&count| count as i64),
            None => Some(0),
        };
        let (sender, receiver) = (self.coverage(channel.peer), self.coverage(self.dst.0));
        let sends =
            dropped(sender, sender.sends_dropped.get(&Channel { peer: self.dst.0, ..channel }))?;
        let receives = dropped(receiver, receiver.receives_dropped.get(&channel))?;
        Some(self.leads.entry(channel).or_insert(receives - sends))
    }

    /// Skips what lost its other end to a size limit. False if that includes the next receive.
    #[inline(always)]
    fn catch_up(&mut self, channel: Channel, report: &mut impl FnMut(Outcome)) -> io::Result<bool> {
        if self.coverage(channel.peer).kept_from.is_none()
            && self.coverage(self.dst.0).kept_from.is_none()
        {
            return Ok(true);
        }
        let Some(lead) = self.lead(channel) else { return Ok(false) };
        let before = std::mem::replace(lead, (*lead + 1).min(0));
        for _ in 0..before {
            let Some(send) = self.inbox.next(channel)? else { break };
            report(self.message(channel.peer, &send, None, Matching::Untraced));
        }
        Ok(before >= 0)
    }

    fn leftover(&mut self, src: u32, send: &SendOp) -> Outcome<'static> {
        let &Coverage { to_the_end, kept_from, .. } = self.coverage(self.dst.0);
        let limited = kept_from.is_some() || self.coverage(src).kept_from.is_some();
        let receive_dropped = limited
            && match self.lead(Channel { peer: src, ..send.channel }) {
                Some(lead) => std::mem::replace(lead, *lead - 1) > 0,
                None => {
                    send.channel.lane != 0
                        || kept_from.is_some_and(|from| {
                            (self.clock)(Rank(src), send.time) < (self.clock)(self.dst, from)
                        })
                }
            };
        let known = to_the_end
            && !receive_dropped
            && send.flags & UNCERTAIN == 0
            && !self.freed.accept(Channel { peer: src, ..send.channel });
        self.message(src, send, None, if known { Matching::Unmatched } else { Matching::Untraced })
    }

    #[inline(always)]
    fn message<'r>(
        &self,
        src: u32,
        send: &SendOp,
        receive: Option<&'r ReceiveOp>,
        matching: Matching,
    ) -> Outcome<'r> {
        let link = |call: u64| (call != NONE).then_some(call);
        let has = |flag| receive.is_some_and(|receive| receive.flags & flag != 0);
        let probed = receive.filter(|receive| receive.after_probe > 0);
        let message = Message {
            src: Rank(src),
            dst: self.dst,
            tag: send.channel.tag,
            comm: send.channel.comm,
            bytes: send.bytes,
            send_ns: (self.clock)(Rank(src), send.time),
            recv_ns: receive.and_then(ReceiveOp::end),
            send_call: link(send.call),
            send_done_call: link(send.done_call),
            send_done_guessed: send.flags & END_GUESSED != 0,
            recv_call: receive.and_then(|receive| link(receive.call)),
            recv_done_call: receive.and_then(|receive| link(receive.done_call)),
            probe_call: probed.map(|receive| receive.call - u64::from(receive.after_probe)),
            mode: send.mode(),
            any_source: has(ANY_SOURCE),
            any_tag: has(ANY_TAG),
            matching,
            send_type: link(send.datatype).map(|id| id as u32),
            recv_type: receive.and_then(|receive| link(receive.datatype)).map(|id| id as u32),
            recv_bytes: receive.and_then(|receive| link(receive.room)),
            send_init_call: link(send.init_call),
            recv_init_call: receive.and_then(|receive| link(receive.init_call)),
        };
        let Message { send_call, send_done_call, recv_call, recv_done_call, .. } = message;
        let visible = send_call.or(send_done_call).or(recv_call).or(recv_done_call).is_some();
        Outcome::Message { message, receive, visible, has_send_ended: send.flags & ENDED != 0 }
    }
}
