//! One rank's sends and receives, for the builder's matching.

use std::io;
use std::sync::Arc;

use rankscope_builder::matching::flag::{ANY_SOURCE, ANY_TAG, ENDED, RESOLVED, VOID};
use rankscope_builder::matching::{
    Channel, Coverage, NONE, Postings, RankOperations, ReceiveOp, SendOp, SpillFile, Ticket,
};
use rankscope_calls::Class;
use rankscope_trace::Rank;
use rankscope_trace::rows::{ANY, SendMode};
use rustc_hash::FxHashMap;

use super::calls::{CallDraft, add};
use super::describe::RankFacts;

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

/// The call in which a record lies, if there is one.
type InCall<'a> = Option<&'a mut CallDraft>;

fn number(call: &InCall) -> u64 {
    call.as_ref().map_or(NONE, |call| call.row.call)
}

pub struct Traffic {
    posted: Postings,
    /// By the file's number for their requests; a receive with its call.
    open_sends: FxHashMap<u64, Ticket>,
    open_receives: FxHashMap<u64, (Ticket, u64)>,
    /// How many receives never end in the file, and the first of their calls.
    lost: (u64, u64),
}

impl Traffic {
    pub fn new(file: &Arc<SpillFile>) -> Self {
        let (open_sends, open_receives) = Default::default();
        let mut posted = Postings::default();
        posted.begin_stretch(Some(file));
        Self { posted, open_sends, open_receives, lost: (0, NONE) }
    }

    /// Outside a call, it is posted at `time_ns`. With a `request`, a later call completes it.
    #[inline]
    pub fn send(&mut self, call: InCall, time_ns: i64, to: Envelope, request: Option<u64>) {
        let mode = call.as_ref().map_or(SendMode::Standard, |call| call.function.send_mode());
        let mut send = SendOp::new(to.channel(), time_ns, to.bytes, number(&call), mode);
        if let Some(CallDraft { row, function, sent, .. }) = call {
            add(sent, to.bytes);
            if function.class() != Some(Class::Start) {
                (row.peer, row.tag) = (Some(to.peer.0.cast_signed()), Some(to.tag));
                row.comm = row.comm.or(to.known_comm());
            }
            send.time = if to.pair > 0 { time_ns } else { row.start_ns };
            if request.is_none() && !function.is_nonblocking() {
                send.done_call = row.call;
            }
        }
        let ticket = self.posted.sends.push(to.peer.0, || send);
        self.open_sends.extend(request.map(|request| (request, ticket)));
    }

    #[inline]
    pub fn end_send(&mut self, call: InCall, request: u64) {
        if let Some(ticket) = self.open_sends.remove(&request) {
            self.posted.sends.update(ticket, |send| send.done_call = number(&call));
        }
    }

    /// `from` is given if the file tells this early what the receive takes.
    #[inline]
    pub fn post(&mut self, call: InCall, time_ns: i64, request: u64, from: Option<Envelope>) {
        let posted_by = call.as_ref().map_or(0, |call| call.row.call);
        let ticket = self.push_receive(call, time_ns, from);
        if let Some((_, earlier)) = self.open_receives.insert(request, (ticket, posted_by)) {
            self.lose(earlier);
        }
    }

    #[inline]
    fn push_receive(&mut self, call: InCall, time_ns: i64, from: Option<Envelope>) -> Ticket {
        let mut receive = ReceiveOp::new(Channel::default(), time_ns, number(&call), VOID);
        if let Some(CallDraft { row, function, has_posted, .. }) = call {
            *has_posted = true;
            if matches!(function.class(), Some(Class::Receive | Class::Probe)) {
                receive.flags |= if row.peer == Some(ANY) { ANY_SOURCE } else { 0 };
                receive.flags |= if row.tag == Some(ANY) { ANY_TAG } else { 0 };
                row.peer = row.peer.or(from.map(|from| from.peer.0.cast_signed()));
                row.tag = row.tag.or(from.map(|from| from.tag));
                row.comm = row.comm.or(from.and_then(Envelope::known_comm));
            }
        }
        self.posted.receives.push(0, || receive)
    }

    /// Without a posted `request`, this call posts it too.
    #[inline]
    pub fn receive(
        &mut self,
        mut call: InCall,
        time_ns: i64,
        from: Envelope,
        request: Option<u64>,
    ) {
        let done_call = number(&call);
        call.iter_mut().for_each(|call| add(&mut call.received, from.bytes));
        let ticket = match request.and_then(|request| self.open_receives.remove(&request)) {
            Some((ticket, _)) => ticket,
            None => self.push_receive(call, time_ns, Some(from)),
        };
        self.posted.receives.update(ticket, |receive| {
            (receive.channel, receive.bytes) = (from.channel(), from.bytes);
            (receive.done_call, receive.ended) = (done_call, time_ns);
            receive.flags = receive.flags & !VOID | RESOLVED | ENDED;
        });
    }

    pub fn cancel(&mut self, request: u64) {
        self.open_receives.remove(&request);
        if let Some(ticket) = self.open_sends.remove(&request) {
            self.posted.sends.update(ticket, |send| send.flags |= VOID);
        }
    }

    fn lose(&mut self, call: u64) {
        self.lost = (self.lost.0 + 1, self.lost.1.min(call));
    }

    pub fn finish(mut self, facts: &mut RankFacts) -> io::Result<RankOperations> {
        std::mem::take(&mut self.open_receives).into_values().for_each(|(_, call)| self.lose(call));
        let (lost, first_call) = self.lost;
        facts.uncompleted_receives = lost;
        let to_the_end = facts.finalize_ns.is_some() && lost == 0 && !facts.is_paused;
        let first_lost_receive = (lost > 0).then_some(first_call);
        self.posted.end_stretch(Coverage { to_the_end, first_lost_receive, ..Coverage::default() })
    }
}
