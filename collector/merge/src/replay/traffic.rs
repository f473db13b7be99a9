//! One rank's sends and receives, from posting to completion, in world ranks and in ticks.

use std::io;
use std::sync::Arc;

use rankscope_builder::matching::flag::*;
use rankscope_builder::matching::{
    Channel, Coverage, NONE, Postings, RankOperations, ReceiveOp, SendOp, SpillFile, Ticket,
};
use rankscope_rawlog::event::{ANY, Completion, Envelope, NOBODY, Tallied};
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

use crate::identity::comms::{Comm, LocalHandles};
use crate::logs::ProcessLog;

/// The call being replayed.
#[derive(Clone, Copy)]
pub struct Moment {
    pub thread: u32,
    /// Its number, or [`NONE`] if it is hidden.
    pub call: u64,
    pub start: u64,
    /// `u64::MAX` if it never returned.
    pub end: u64,
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub to: Envelope,
    pub bytes: u64,
    pub mode: SendMode,
    pub lane: u32,
    pub datatype: Option<u32>,
    /// That made its persistent request, or [`NONE`].
    pub init_call: u64,
}

/// What a receive takes.
#[derive(Clone, Copy)]
pub struct Intake {
    pub datatype: Option<u32>,
    pub bytes: u64,
    pub init_call: u64,
}

impl Intake {
    #[inline(always)]
    fn apply(self, receive: &mut ReceiveOp) {
        (receive.datatype, receive.room) = (self.datatype.map_or(NONE, u64::from), self.bytes);
        receive.init_call = self.init_call;
    }
}

#[derive(Clone, Copy)]
pub struct PostedReceive {
    ticket: Ticket,
    pub from: Envelope,
    /// An earlier status, such as a matched probe's, has already told what it takes.
    probed: bool,
    /// The status at its completion can be believed.
    pub has_status: bool,
    /// The most bytes that it takes.
    pub room: Option<u64>,
}

/// A call that is posting right now, and may be racing with one on another thread.
#[derive(Clone)]
struct Rival {
    thread: u32,
    end: u64,
    envelope: Envelope,
    ticket: Ticket,
}

#[derive(Clone)]
pub struct Traffic {
    handles: Arc<LocalHandles>,
    posted: Postings,
    /// Sends, then receives; `None` with a single thread.
    rivals: Option<[Vec<Rival>; 2]>,
    /// By thread: the message that its last plain probe found, and that call.
    found: FxHashMap<u32, (Envelope, u64)>,
    /// Set for good once the log has had a gap.
    doubt: u32,
    pub outside: u64,
    /// By communicator, once asked: whether it has peers outside the trace.
    outsiders: FxHashMap<u32, bool>,
    /// Where the size limit dropped the start of the log.
    tallies: Option<Tallies>,
}

/// By channel.
#[derive(Clone, Default)]
struct Tallies {
    sends_before: FxHashMap<Channel, u64>,
    receives_in_all: FxHashMap<Channel, u64>,
    receives_kept: FxHashMap<Channel, u64>,
}

impl Traffic {
    pub fn new(log: &ProcessLog) -> Self {
        Self {
            handles: Arc::default(),
            posted: Postings::default(),
            rivals: (log.threads.len() > 1).then(Default::default),
            found: FxHashMap::default(),
            doubt: 0,
            outside: 0,
            outsiders: FxHashMap::default(),
            tallies: log.kept_from.map(|_| Tallies::default()),
        }
    }

    pub fn begin_stretch(&mut self, handles: &Arc<LocalHandles>, file: Option<&Arc<SpillFile>>) {
        self.handles = handles.clone();
        self.posted.begin_stretch(file);
    }

    pub fn doubt_from_now_on(&mut self) {
        self.doubt = UNCERTAIN;
    }

    #[inline(always)]
    fn channel(&self, Envelope { comm, peer, tag }: Envelope) -> Option<Channel> {
        let comm = self.handles.comms.get(&comm)?;
        Some(Channel { peer: comm.peer(peer)?.0, comm: comm.id, tag, lane: 0 })
    }

    #[inline(always)]
    pub fn send(&mut self, at: &Moment, outgoing: Outgoing) -> Option<Ticket> {
        let Outgoing { to, bytes, mode, lane, datatype, init_call } = outgoing;
        let Some(channel) = self.channel(to) else {
            let comm = self.handles.comms.get(&to.comm);
            self.outside += u64::from(comm.map_or(to.peer >= 0, |comm| comm.is_outsider(to.peer)));
            return None;
        };
        let ticket = self.posted.sends.push(channel.peer, || {
            let mut send = SendOp::new(
                Channel { lane, ..channel },
                at.start.cast_signed(),
                bytes,
                at.call,
                mode,
            );
            (send.flags, send.datatype) = (self.doubt, datatype.map_or(NONE, u64::from));
            send.init_call = init_call;
            send
        });
        if let Some([rivals, _]) = &mut self.rivals {
            let flag = |ticket| self.posted.sends.update(ticket, |send| send.flags |= UNCERTAIN);
            flag_rivals(rivals, at, to, ticket, flag);
        }
        Some(ticket)
    }

    #[inline(always)]
    pub fn end_send(&mut self, ticket: Ticket, at: &Moment, void: bool) {
        self.posted.sends.update(ticket, |send| {
            (send.done_call, send.flags) =
                (at.call, send.flags | ENDED | if void { VOID } else { 0 })
        });
    }

    pub fn free_send(&mut self, ticket: Option<Ticket>) {
        ticket.inspect(|&ticket| self.posted.sends.update(ticket, |send| send.flags |= ENDED));
    }

    pub fn doubt_end(&mut self, ticket: Ticket) {
        self.posted.sends.update(ticket, |send| send.flags |= END_GUESSED);
    }

    /// `status` is given if the posting call itself tells what it takes.
    #[inline(always)]
    pub fn receive(
        &mut self,
        at: &Moment,
        from: Envelope,
        lane: u32,
        intake: Option<Intake>,
        status: Option<&Completion>,
    ) -> Option<PostedReceive> {
        let comm = self.handles.comms.get(&from.comm).filter(|_| from.peer >= ANY)?;
        let peer = comm.peer(from.peer);
        let when = |condition: bool, flag: u32| if condition { flag } else { 0 };
        let flags = self.doubt
            | when(from.peer == ANY, ANY_SOURCE)
            | when(from.tag == ANY, ANY_TAG)
            | when(from.peer != ANY && peer.is_none(), OUTSIDE);
        let peer = peer.unwrap_or_default().0;
        let channel = Channel { peer, comm: comm.id, tag: from.tag, lane };
        let after_probe = self.calls_since_probe(at, from).unwrap_or(0);
        let ticket = self.posted.receives.push(0, || {
            let receive = ReceiveOp::new(channel, at.start.cast_signed(), at.call, flags);
            let mut receive = ReceiveOp { after_probe, ..receive };
            intake.inspect(|intake| intake.apply(&mut receive));
            receive
        });
        if let Some([_, rivals]) = &mut self.rivals {
            let envelope = status.map_or(from, |status| from.resolved_by(status));
            let flag = |ticket| self.posted.receives.update(ticket, |op| op.flags |= UNCERTAIN);
            flag_rivals(rivals, at, envelope, ticket, flag);
        }
        let room = intake.map(|intake| intake.bytes);
        let posted = PostedReceive { ticket, from, probed: false, has_status: true, room };
        Some(status.map_or(posted, |status| self.resolve(posted, status)))
    }

    /// For a message that a matched probe has taken.
    pub fn set_intake(&mut self, posted: PostedReceive, intake: Intake) {
        self.posted.receives.update(posted.ticket, |receive| intake.apply(receive));
    }

    /// False if MPI must have refused it.
    pub fn is_valid(&self, Envelope { comm, peer, tag }: Envelope) -> bool {
        let is_peer = |comm: &Comm| comm.peer(peer).is_some() || comm.is_outsider(peer);
        let comm = self.handles.comms.get(&comm);
        tag >= ANY && comm.is_some_and(|comm| matches!(peer, ANY | NOBODY) || is_peer(comm))
    }

    /// For a call that failed in an unknown way: it may have been truncated, or refused.
    pub fn doubt(&mut self, send: Option<Ticket>, receive: Option<PostedReceive>) {
        if let Some(ticket) = send {
            self.posted.sends.update(ticket, |send| send.flags |= UNCERTAIN);
        }
        if let Some(posted) = receive {
            self.posted.receives.update(posted.ticket, |receive| receive.flags |= IN_DOUBT);
        }
    }

    /// Takes note of what a receive has got, which a later status need not repeat.
    pub fn peek(&mut self, posted: PostedReceive, status: &Completion) -> PostedReceive {
        let is_news = posted.has_status && !posted.probed && !status.is_void();
        if is_news { self.resolve(posted, status) } else { posted }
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
        self.posted.receives.update(posted.ticket, |receive| {
            receive.flags |= if channel.is_some() { RESOLVED } else { OUTSIDE };
            receive.channel = Channel { lane: receive.channel.lane, ..channel.unwrap_or_default() };
            receive.bytes = status.bytes;
        });
        PostedReceive { probed: true, ..posted }
    }

    /// Without a status, the receive was cancelled or failed.
    #[inline(always)]
    pub fn end_receive(&mut self, posted: PostedReceive, at: &Moment, status: Option<&Completion>) {
        match status.filter(|_| !posted.probed) {
            Some(status) if posted.has_status => _ = self.resolve(posted, status),
            Some(_) => self.resolve_without_status(posted),
            None => {}
        }
        let flags = ENDED | if status.is_none() && !posted.probed { VOID } else { 0 };
        self.posted.receives.update(posted.ticket, |receive| {
            (receive.ended, receive.done_call) = (at.end.cast_signed(), at.call);
            receive.flags |= flags;
        });
    }

    #[cold]
    fn resolve_without_status(&mut self, posted: PostedReceive) {
        let PostedReceive { ticket, from, .. } = posted;
        if !from.has_wildcard() {
            self.resolve(posted, &Completion::default());
            return;
        }
        let has_outsiders = || self.handles.comms.get(&from.comm).is_none_or(Comm::has_outsiders);
        let is_open =
            from.peer == ANY && *self.outsiders.entry(from.comm).or_insert_with(has_outsiders);
        let flags = if is_open { UNTOLD | OPEN_TO_OUTSIDE } else { UNTOLD };
        self.posted.receives.update(ticket, |receive| receive.flags |= flags);
    }

    /// It may be over without any later call's saying so.
    pub fn lose_sight(&mut self, posted: PostedReceive) {
        self.posted.receives.update(posted.ticket, |receive| receive.flags |= FREED);
    }

    /// A freed receive still takes a message, unseen.
    pub fn free_receive(&mut self, posted: Option<PostedReceive>) {
        let Some(posted @ PostedReceive { from, probed, .. }) = posted else { return };
        self.lose_sight(posted);
        self.count_kept(self.channel(from).filter(|_| from.tag != ANY && !probed));
    }

    #[inline(always)]
    fn count_kept(&mut self, channel: Option<Channel>) {
        if let (Some(tallies), Some(channel)) = (&mut self.tallies, channel) {
            *tallies.receives_kept.entry(channel).or_default() += 1;
        }
    }

    pub fn tally(&mut self, of: Tallied, envelope: Envelope, before: u64) {
        let Some((channel, tallies)) = self.channel(envelope).zip(self.tallies.as_mut()) else {
            return;
        };
        if of == Tallied::Sends {
            tallies.sends_before.entry(channel).or_insert(before);
        } else {
            let total = tallies.receives_in_all.entry(channel).or_default();
            *total = before.saturating_add(1).max(*total);
        }
    }

    pub fn end_stretch(&mut self) -> io::Result<RankOperations> {
        self.posted.end_stretch(Coverage::default())
    }

    /// Ends the last stretch.
    pub fn finish(
        &mut self,
        to_the_end: bool,
        kept_from: Option<u64>,
    ) -> io::Result<RankOperations> {
        let mut tallies = self.tallies.take().unwrap_or_default();
        for (channel, kept) in tallies.receives_kept {
            tallies
                .receives_in_all
                .entry(channel)
                .and_modify(|all| *all = all.saturating_sub(kept));
        }
        self.posted.end_stretch(Coverage {
            to_the_end,
            has_one_thread: self.rivals.is_none(),
            kept_from: kept_from.map(u64::cast_signed),
            sends_dropped: tallies.sends_before,
            receives_dropped: tallies.receives_in_all,
            first_lost_receive: None,
        })
    }
}

/// MPI defines no order between calls that two threads make at once on one channel.
fn flag_rivals(
    rivals: &mut Vec<Rival>,
    at: &Moment,
    envelope: Envelope,
    ticket: Ticket,
    mut flag: impl FnMut(Ticket),
) {
    // One `MPI_Startall` posts several.
    rivals.retain(|rival| {
        if rival.thread == at.thread { rival.end == at.end } else { rival.end >= at.start }
    });
    let agree = |a: i32, b: i32| a == b || a == ANY || b == ANY;
    for rival in rivals.iter().filter(|rival| rival.thread != at.thread) {
        if rival.envelope.comm == envelope.comm
            && agree(rival.envelope.peer, envelope.peer)
            && agree(rival.envelope.tag, envelope.tag)
        {
            flag(rival.ticket);
            flag(ticket);
        }
    }
    rivals.push(Rival { thread: at.thread, end: at.end, envelope, ticket });
}
