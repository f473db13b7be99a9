//! One rank's sends and receives, from posting to completion, in world ranks.

use std::io;

use rankscope_rawlog::event::{ANY, Completion, Envelope, Tallied};
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

use crate::identity::comms::LocalHandles;
use crate::matching::flag::{
    ANY_SOURCE, ANY_TAG, END_GUESSED, ENDED, FREED, OUTSIDE, RESOLVED, UNCERTAIN, VOID,
};
use crate::matching::{
    Channel, Coverage, NONE, RankOperations, ReceiveOp, SendOp, Spill, SpillFile, Ticket,
};

/// The call being replayed.
pub struct Moment {
    pub thread: u32,
    /// Its number, or [`NONE`] if it is hidden.
    pub call: u64,
    pub start: u64,
    /// `u64::MAX` if it never returned.
    pub end: u64,
    pub start_ns: i64,
    pub end_ns: i64,
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub to: Envelope,
    pub bytes: u64,
    pub mode: SendMode,
    pub lane: u32,
}

#[derive(Clone, Copy)]
pub struct PostedReceive {
    ticket: Ticket,
    pub from: Envelope,
    /// A matched probe has already told what it takes.
    probed: bool,
}

/// A call that is posting right now, and may be racing with one on another thread.
struct Posting {
    thread: u32,
    end: u64,
    envelope: Envelope,
    ticket: Ticket,
}

pub struct Traffic<'a> {
    handles: &'a LocalHandles,
    sends: Spill<'a, SendOp>,
    receives: Spill<'a, ReceiveOp>,
    /// Sends, then receives; `None` with a single thread.
    postings: Option<[Vec<Posting>; 2]>,
    /// By thread: the message that its last plain probe found, and that call.
    found: FxHashMap<u32, (Envelope, u64)>,
    /// Set for good once the log has had a gap.
    doubt: u32,
    pub outside: u64,
    /// Where the start was dropped: the tracer's counts, less what was kept.
    dropped: Option<[FxHashMap<Channel, u64>; 3]>,
}

const SENDS_BEFORE: usize = 0;
const RECEIVES_IN_ALL: usize = 1;
const RECEIVES_KEPT: usize = 2;

impl<'a> Traffic<'a> {
    pub fn new(
        handles: &'a LocalHandles,
        file: &'a SpillFile,
        threaded: bool,
        start_dropped: bool,
    ) -> Self {
        let (postings, dropped) =
            (threaded.then(Default::default), start_dropped.then(Default::default));
        Self {
            handles,
            sends: Spill::new(file),
            receives: Spill::new(file),
            postings,
            found: FxHashMap::default(),
            doubt: 0,
            outside: 0,
            dropped,
        }
    }

    pub fn doubt_from_now_on(&mut self) {
        self.doubt = UNCERTAIN;
    }

    #[inline(always)]
    fn channel(&self, envelope: Envelope) -> Option<Channel> {
        let comm = self.handles.comms.get(&envelope.comm)?;
        Some(Channel {
            peer: comm.peer(envelope.peer)?.0,
            comm: comm.id,
            tag: envelope.tag,
            lane: 0,
        })
    }

    #[inline(always)]
    pub fn send(
        &mut self,
        at: &Moment,
        Outgoing { to, bytes, mode, lane }: Outgoing,
    ) -> Option<Ticket> {
        let Some(channel) = self.channel(to) else {
            let comm = self.handles.comms.get(&to.comm);
            self.outside += u64::from(comm.map_or(to.peer >= 0, |comm| comm.is_outsider(to.peer)));
            return None;
        };
        let (ns, flags, mode) = (at.start_ns, self.doubt, mode as u32);
        let send = SendOp {
            channel: Channel { lane, ..channel },
            ns,
            bytes,
            call: at.call,
            done_call: NONE,
            flags,
            mode,
        };
        let ticket = self.sends.push(channel.peer, send);
        if let Some([postings, _]) = &mut self.postings {
            flag_rivals(postings, at, to, ticket, |ticket| {
                self.sends.update(ticket, |send| send.flags |= UNCERTAIN)
            });
        }
        Some(ticket)
    }

    #[inline(always)]
    pub fn end_send(&mut self, ticket: Ticket, at: &Moment, void: bool) {
        self.sends.update(ticket, |send| {
            (send.done_call, send.flags) = (at.call, send.flags | if void { VOID } else { 0 })
        });
    }

    pub fn doubt_end(&mut self, ticket: Ticket) {
        self.sends.update(ticket, |send| send.flags |= END_GUESSED);
    }

    /// `status` is given if the posting call itself tells what it takes.
    #[inline(always)]
    pub fn receive(
        &mut self,
        at: &Moment,
        from: Envelope,
        lane: u32,
        status: Option<&Completion>,
    ) -> Option<PostedReceive> {
        let comm = self.handles.comms.get(&from.comm).filter(|_| from.peer >= ANY)?;
        let peer = comm.peer(from.peer);
        let when = |condition: bool, flag: u32| if condition { flag } else { 0 };
        let flags = self.doubt
            | when(from.peer == ANY, ANY_SOURCE)
            | when(from.tag == ANY, ANY_TAG)
            | when(from.peer != ANY && peer.is_none(), OUTSIDE);
        let channel =
            Channel { peer: peer.unwrap_or_default().0, comm: comm.id, tag: from.tag, lane };
        let receive = ReceiveOp {
            channel,
            posted_ns: at.start_ns,
            ended_ns: 0,
            bytes: 0,
            call: at.call,
            done_call: NONE,
            flags,
            after_probe: self.calls_since_probe(at, from).unwrap_or(0),
        };
        let ticket = self.receives.push(0, receive);
        if let Some([_, postings]) = &mut self.postings {
            let envelope = status.map_or(from, |status| from.resolved_by(status));
            flag_rivals(postings, at, envelope, ticket, |ticket| {
                self.receives.update(ticket, |receive| receive.flags |= UNCERTAIN)
            });
        }
        let posted = PostedReceive { ticket, from, probed: false };
        Some(status.map_or(posted, |status| self.resolve(posted, status)))
    }

    pub fn find(&mut self, at: &Moment, message: Envelope) {
        self.found.insert(at.thread, (message, at.call));
    }

    /// If the receive asks for the very message that its thread has just probed for.
    #[inline(always)]
    fn calls_since_probe(&mut self, at: &Moment, from: Envelope) -> Option<u32> {
        let &(message, probe) = self.found.get(&at.thread)?;
        if from != message && from != (Envelope { tag: ANY, ..message }) {
            return None;
        }
        self.found.remove(&at.thread);
        at.call.checked_sub(probe).filter(|_| at.call != NONE)?.try_into().ok()
    }

    #[inline(always)]
    fn resolve(&mut self, posted: PostedReceive, status: &Completion) -> PostedReceive {
        let channel = self.channel(posted.from.resolved_by(status));
        self.outside += u64::from(channel.is_none());
        self.count_kept(channel);
        self.receives.update(posted.ticket, |receive| {
            receive.flags |= if channel.is_some() { RESOLVED } else { OUTSIDE };
            receive.channel = Channel { lane: receive.channel.lane, ..channel.unwrap_or_default() };
            receive.bytes = status.bytes;
        });
        PostedReceive { probed: true, ..posted }
    }

    /// Without a status, the receive was cancelled or failed.
    #[inline(always)]
    pub fn end_receive(&mut self, posted: PostedReceive, at: &Moment, status: Option<&Completion>) {
        if let (Some(status), false) = (status, posted.probed) {
            self.resolve(posted, status);
        }
        let flags = ENDED | if status.is_none() && !posted.probed { VOID } else { 0 };
        self.receives.update(posted.ticket, |receive| {
            (receive.ended_ns, receive.done_call, receive.flags) =
                (at.end_ns, at.call, receive.flags | flags)
        });
    }

    /// A freed receive still takes a message, unseen.
    pub fn free_receive(&mut self, posted: PostedReceive) {
        self.receives.update(posted.ticket, |receive| receive.flags |= FREED);
        self.count_kept(
            self.channel(posted.from).filter(|_| posted.from.tag != ANY && !posted.probed),
        );
    }

    #[inline(always)]
    fn count_kept(&mut self, channel: Option<Channel>) {
        if let (Some(dropped), Some(channel)) = (&mut self.dropped, channel) {
            *dropped[RECEIVES_KEPT].entry(channel).or_default() += 1;
        }
    }

    pub fn tally(&mut self, of: Tallied, envelope: Envelope, before: u64) {
        let (Some(channel), Some(dropped)) = (self.channel(envelope), &mut self.dropped) else {
            return;
        };
        if of == Tallied::Sends {
            dropped[SENDS_BEFORE].entry(channel).or_insert(before);
        } else {
            let total = dropped[RECEIVES_IN_ALL].entry(channel).or_default();
            *total = before.saturating_add(1).max(*total);
        }
    }

    pub fn finish(self, to_the_end: bool, kept_from_ns: Option<i64>) -> io::Result<RankOperations> {
        let [sends_dropped, mut receives_dropped, kept] = self.dropped.unwrap_or_default();
        receives_dropped.iter_mut().for_each(|(channel, total)| {
            *total = total.saturating_sub(kept.get(channel).copied().unwrap_or(0))
        });
        let coverage = Coverage { to_the_end, kept_from_ns, sends_dropped, receives_dropped };
        RankOperations::of(self.sends, self.receives, coverage)
    }
}

/// MPI defines no order between calls that two threads make at once on one channel.
fn flag_rivals(
    postings: &mut Vec<Posting>,
    at: &Moment,
    envelope: Envelope,
    ticket: Ticket,
    mut flag: impl FnMut(Ticket),
) {
    // One `MPI_Startall` posts several.
    postings.retain(|posting| {
        if posting.thread == at.thread { posting.end == at.end } else { posting.end >= at.start }
    });
    let agree = |a: i32, b: i32| a == b || a == ANY || b == ANY;
    for rival in postings.iter().filter(|posting| posting.thread != at.thread) {
        if rival.envelope.comm == envelope.comm
            && agree(rival.envelope.peer, envelope.peer)
            && agree(rival.envelope.tag, envelope.tag)
        {
            flag(rival.ticket);
            flag(ticket);
        }
    }
    postings.push(Posting { thread: at.thread, end: at.end, envelope, ticket });
}
