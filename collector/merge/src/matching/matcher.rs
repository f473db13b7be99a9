//! Matches everything that was sent to one rank. It streams the receives in the order of posting.

use std::io;

use rankscope_trace::Rank;
use rankscope_trace::rows::{Matching, Message};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flag::{
    ANY_SOURCE, ANY_TAG, END_GUESSED, ENDED, FREED, OUTSIDE, RESOLVED, UNCERTAIN, VOID,
};
use super::inbox::Inbox;
use super::{Channel, Coverage, NONE, RankOperations, ReceiveOp, SendOp, SpillFile};

pub enum Outcome<'a> {
    /// `visible` is false if pauses or filters hid every call of the message.
    Message { message: Message, receive: Option<&'a ReceiveOp>, visible: bool },
    /// `unexplained`: it completed, and its sender was traced throughout.
    ReceiveAlone { receive: &'a ReceiveOp, unexplained: bool },
}

struct Matcher<'a> {
    dst: Rank,
    ranks: &'a [RankOperations],
    inbox: Inbox<'a>,
    /// Where a size limit dropped the start: how many sends lost their receives, or if negative,
    /// how many receives lost their sends.
    leads: FxHashMap<Channel, i64>,
    /// Wildcard receives that never told what they took.
    doubts: Wildcards,
    /// Those of them that were freed.
    freed: Wildcards,
}

/// By communicator, source and tag.
#[derive(Default)]
struct Wildcards(FxHashSet<(u32, Option<u32>, Option<i32>)>);

impl Wildcards {
    fn add(&mut self, &ReceiveOp { channel, flags, .. }: &ReceiveOp) {
        let source = (flags & ANY_SOURCE == 0).then_some(channel.peer);
        self.0.insert((channel.comm, source, (flags & ANY_TAG == 0).then_some(channel.tag)));
    }

    #[inline(always)]
    fn accept(&self, channel: Channel) -> bool {
        let has = |source, tag| self.0.contains(&(channel.comm, source, tag));
        !self.0.is_empty()
            && (has(None, None) || has(Some(channel.peer), None) || has(None, Some(channel.tag)))
    }
}

/// `sources` lists the ranks that sent anything to `dst`, with the place of `dst` in their lists.
pub fn match_destination<'a>(
    dst: Rank,
    sources: &[(Rank, usize)],
    ranks: &'a [RankOperations],
    file_of: impl Fn(Rank) -> &'a SpillFile,
    mut report: impl FnMut(Outcome),
) -> io::Result<()> {
    let reader = |&(src, list): &(Rank, usize)| {
        (src.0, ranks[src.index()].sends[list].1.reader(file_of(src)))
    };
    let mut matcher = Matcher {
        dst,
        ranks,
        inbox: Inbox::of(sources.iter().map(reader)),
        leads: FxHashMap::default(),
        doubts: Wildcards::default(),
        freed: Wildcards::default(),
    };
    let mut receives = ranks[dst.index()].receives.reader(file_of(dst));
    while let Some(receive) = receives.read()? {
        matcher.take_for(&receive, &mut report)?;
    }
    std::mem::take(&mut matcher.inbox).drain(|src, send| report(matcher.leftover(src, send)))
}

impl Matcher<'_> {
    fn coverage(&self, rank: u32) -> &Coverage {
        &self.ranks[rank as usize].coverage
    }

    #[inline(always)]
    fn take_for(
        &mut self,
        receive: &ReceiveOp,
        report: &mut impl FnMut(Outcome),
    ) -> io::Result<()> {
        let (channel, has) = (receive.channel, |flag| receive.flags & flag != 0);
        let unresolved = has(ANY_SOURCE | ANY_TAG) && !has(RESOLVED | VOID | OUTSIDE);
        if unresolved {
            self.doubts.add(receive);
            if has(FREED) {
                self.freed.add(receive);
            }
        }
        if unresolved || has(VOID | OUTSIDE) || !self.catch_up(channel, report)? {
            report(Outcome::ReceiveAlone { receive, unexplained: false });
            return Ok(());
        }
        match self.inbox.next(channel)? {
            Some(send) => {
                let uncertain = self.doubts.accept(channel)
                    || (send.flags | receive.flags) & UNCERTAIN != 0
                    || receive.bytes > send.bytes;
                report(self.message(
                    channel.peer,
                    &send,
                    Some(receive),
                    if uncertain { Matching::Uncertain } else { Matching::Matched },
                ));
            }
            None => report(Outcome::ReceiveAlone {
                receive,
                unexplained: has(ENDED)
                    && !has(UNCERTAIN)
                    && self.coverage(channel.peer).to_the_end,
            }),
        }
        Ok(())
    }

    /// `None` if the counts cannot say how the channel's two ends line up.
    fn lead(&mut self, channel: Channel) -> Option<&mut i64> {
        let (sender, receiver) =
            (&self.ranks[channel.peer as usize].coverage, &self.ranks[self.dst.index()].coverage);
        let dropped = |coverage: &Coverage, counts: &FxHashMap<Channel, u64>, key| match coverage
            .kept_from_ns
        {
            Some(_) => counts.get(&key).map(|&count| count as i64),
            None => Some(0),
        };
        let sends =
            dropped(sender, &sender.sends_dropped, Channel { peer: self.dst.0, ..channel })?;
        let receives = dropped(receiver, &receiver.receives_dropped, channel)?;
        Some(self.leads.entry(channel).or_insert(receives - sends))
    }

    /// Skips what lost its other end to a size limit. False if that includes the next receive.
    #[inline(always)]
    fn catch_up(&mut self, channel: Channel, report: &mut impl FnMut(Outcome)) -> io::Result<bool> {
        if self.coverage(channel.peer).kept_from_ns.is_none()
            && self.coverage(self.dst.0).kept_from_ns.is_none()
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
        let &Coverage { to_the_end, kept_from_ns, .. } = self.coverage(self.dst.0);
        let limited = kept_from_ns.is_some() || self.coverage(src).kept_from_ns.is_some();
        let receive_dropped = limited
            && match self.lead(Channel { peer: src, ..send.channel }) {
                Some(lead) => std::mem::replace(lead, *lead - 1) > 0,
                None => send.channel.lane != 0 || kept_from_ns.is_some_and(|from| send.ns < from),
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
        let with = |flag| receive.filter(|receive| receive.flags & flag != 0);
        let message = Message {
            src: Rank(src),
            dst: self.dst,
            tag: send.channel.tag,
            comm: send.channel.comm,
            bytes: send.bytes,
            send_ns: send.ns,
            recv_ns: with(ENDED).map(|receive| receive.ended_ns),
            send_call: link(send.call),
            send_done_call: link(send.done_call),
            send_done_guessed: send.flags & END_GUESSED != 0,
            recv_call: receive.and_then(|receive| link(receive.call)),
            recv_done_call: receive.and_then(|receive| link(receive.done_call)),
            probe_call: receive
                .filter(|it| it.after_probe > 0)
                .map(|it| it.call - u64::from(it.after_probe)),
            mode: send.mode(),
            any_source: with(ANY_SOURCE).is_some(),
            any_tag: with(ANY_TAG).is_some(),
            matching,
        };
        let visible = message
            .send_call
            .or(message.send_done_call)
            .or(message.recv_call)
            .or(message.recv_done_call)
            .is_some();
        Outcome::Message { message, receive, visible }
    }
}
