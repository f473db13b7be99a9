//! One rank's sends and receives, for the collector's matching.

use std::io;

use rankscope_calls::Class;
use rankscope_merge::matching::flag::{ANY_SOURCE, ANY_TAG, ENDED, RESOLVED, VOID};
use rankscope_merge::matching::{
    Channel, Coverage, NONE, RankOperations, ReceiveOp, SendOp, Spill, SpillFile, Ticket,
};
use rankscope_trace::Rank;
use rankscope_trace::rows::ANY;
use rustc_hash::FxHashMap;

use super::{RankBuilder, RankFacts};

#[derive(Clone, Copy)]
pub struct Envelope {
    pub peer: Rank,
    pub tag: i32,
    pub comm: u32,
    pub bytes: u64,
    /// Where the file has paired a message's ends: a number that both have, above 0.
    pub pair: u32,
}

impl Envelope {
    /// A file that pairs the ends names no communicator.
    fn known_comm(self) -> Option<u32> {
        (self.pair == 0).then_some(self.comm)
    }

    fn channel(self) -> Channel {
        Channel { peer: self.peer.0, comm: self.comm, tag: self.tag, lane: self.pair }
    }
}

pub struct Traffic<'a> {
    sends: Spill<'a, SendOp>,
    receives: Spill<'a, ReceiveOp>,
    /// By the file's number for their requests; a receive with its call.
    open_sends: FxHashMap<u64, Ticket>,
    open_receives: FxHashMap<u64, (Ticket, u64)>,
}

impl<'a> Traffic<'a> {
    pub fn new(file: &'a SpillFile) -> Self {
        Self {
            sends: Spill::new(file),
            receives: Spill::new(file),
            open_sends: FxHashMap::default(),
            open_receives: FxHashMap::default(),
        }
    }

    pub fn finish(self, facts: &mut RankFacts) -> io::Result<RankOperations> {
        self.open_receives.values().for_each(|&(_, call)| lose(facts, call));
        let to_the_end =
            facts.finalize_ns.is_some() && facts.lost_receives == 0 && !facts.is_paused;
        RankOperations::of(
            self.sends,
            self.receives,
            Coverage { to_the_end, ..Coverage::default() },
        )
    }
}

fn lose(facts: &mut RankFacts, call: u64) {
    facts.lost_receives += 1;
    facts.first_lost_receive = Some(call.min(facts.first_lost_receive.unwrap_or(call)));
}

impl RankBuilder<'_, '_> {
    /// `call` posts it, at `time_ns` if there is none. With a `request`, a later call completes it.
    #[inline]
    pub fn send(&mut self, call: Option<u64>, time_ns: i64, to: Envelope, request: Option<u64>) {
        let mut send = SendOp {
            channel: to.channel(),
            ns: time_ns,
            bytes: to.bytes,
            call: NONE,
            done_call: NONE,
            flags: 0,
            mode: 0,
        };
        if let Some(slot) = call.and_then(|call| self.slot(call)) {
            slot.moved[0] = Some(slot.moved[0].unwrap_or(0).saturating_add(to.bytes));
            if slot.function.class() != Some(Class::Start) {
                (slot.row.peer, slot.row.tag) = (Some(to.peer.0.cast_signed()), Some(to.tag));
                slot.row.comm = slot.row.comm.or(to.known_comm());
            }
            (send.call, send.mode) = (slot.row.call, slot.function.send_mode() as u32);
            send.ns = if to.pair > 0 { time_ns } else { slot.row.start_ns };
            send.done_call =
                if request.is_none() && !slot.function.is_nonblocking() { send.call } else { NONE };
        }
        let ticket = self.traffic.sends.push(to.peer.0, send);
        self.traffic.open_sends.extend(request.map(|request| (request, ticket)));
    }

    #[inline]
    pub fn end_send(&mut self, call: Option<u64>, request: u64) {
        if let Some(ticket) = self.traffic.open_sends.remove(&request) {
            self.traffic.sends.update(ticket, |send| send.done_call = call.unwrap_or(NONE));
        }
    }

    /// `from` is given if the file tells this early what the receive takes.
    #[inline]
    pub fn post(&mut self, call: Option<u64>, time_ns: i64, request: u64, from: Option<Envelope>) {
        let ticket = self.push_receive(call, time_ns, from);
        if let Some((_, earlier)) =
            self.traffic.open_receives.insert(request, (ticket, call.unwrap_or(0)))
        {
            lose(&mut self.facts, earlier);
        }
    }

    #[inline]
    fn push_receive(
        &mut self,
        call: Option<u64>,
        posted_ns: i64,
        from: Option<Envelope>,
    ) -> Ticket {
        let mut flags = VOID;
        let mut slot = call.and_then(|call| self.slot(call));
        slot.iter_mut().for_each(|slot| slot.has_posted = true);
        if let Some(slot) =
            slot.filter(|it| matches!(it.function.class(), Some(Class::Receive | Class::Probe)))
        {
            let row = &mut slot.row;
            flags |= if row.peer == Some(ANY) { ANY_SOURCE } else { 0 }
                | if row.tag == Some(ANY) { ANY_TAG } else { 0 };
            row.peer = row.peer.or(from.map(|it| it.peer.0.cast_signed()));
            (row.tag, row.comm) = (
                row.tag.or(from.map(|it| it.tag)),
                row.comm.or(from.and_then(Envelope::known_comm)),
            );
        }
        let (channel, call) = (Channel::default(), call.unwrap_or(NONE));
        let receive = ReceiveOp {
            channel,
            posted_ns,
            ended_ns: 0,
            bytes: 0,
            call,
            done_call: NONE,
            flags,
            after_probe: 0,
        };
        self.traffic.receives.push(0, receive)
    }

    /// Without a posted `request`, this call posts it too.
    #[inline]
    pub fn receive(
        &mut self,
        call: Option<u64>,
        time_ns: i64,
        from: Envelope,
        request: Option<u64>,
    ) {
        let posted = request.and_then(|request| self.traffic.open_receives.remove(&request));
        let ticket = posted.map_or_else(|| self.push_receive(call, time_ns, Some(from)), |it| it.0);
        if let Some(slot) = call.and_then(|call| self.slot(call)) {
            slot.moved[1] = Some(slot.moved[1].unwrap_or(0).saturating_add(from.bytes));
        }
        self.traffic.receives.update(ticket, |it| {
            (it.channel, it.ended_ns, it.bytes) = (from.channel(), time_ns, from.bytes);
            (it.done_call, it.flags) = (call.unwrap_or(NONE), it.flags & !VOID | RESOLVED | ENDED);
        });
    }

    pub fn cancel(&mut self, request: u64) {
        self.traffic.open_receives.remove(&request);
        if let Some(ticket) = self.traffic.open_sends.remove(&request) {
            self.traffic.sends.update(ticket, |send| send.flags |= VOID);
        }
    }
}
