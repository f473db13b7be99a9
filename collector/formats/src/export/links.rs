//! Sorts messages and collectives by the calls that begin and complete them.

use std::path::Path;

use rankscope_trace::{Rank, Trace, TraceError};

use super::cut::Cut;
use super::spool::{Names, Spool, Spooled, spooled};
use crate::sorter::{Key, Words};

spooled! {
    LinkedMessage of messages {
        src, dst, tag, comm, bytes, send_ns, recv_ns,
        send_call, send_done_call, recv_call, recv_done_call,
    }
}

spooled! {
    LinkedCollective of collectives {
        rank, comm, instance, function, call, done_call, root, bytes_sent, bytes_received,
    }
}

/// What a call does to a message.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Send,
    SendDone,
    Post,
    Receive,
}

/// A link's key is its call, and then one of these or of the two that follow.
const ENDS: [End; 4] = [End::Send, End::SendDone, End::Post, End::Receive];
const BEGINS_COLLECTIVE: i64 = 4;
const COMPLETES_COLLECTIVE: i64 = 5;

#[derive(Clone, Copy)]
pub enum Link {
    /// With a number for the message, from 1.
    Message(End, u64, LinkedMessage),
    /// With a number too, and whether the call completes it rather than begins it.
    Collective(bool, u64, LinkedCollective),
}

pub fn begun_collective(links: &[Link]) -> Option<&LinkedCollective> {
    links.iter().find_map(|link| match link {
        Link::Collective(false, _, part) => Some(part),
        _ => None,
    })
}

/// Also counts the messages in the cut that lack a call for an end that they have.
pub fn sort(trace: &Trace, cut: &Cut, scratch: &Path) -> Result<(Spool, u64), TraceError> {
    let mut spool = Spool::create_in(scratch)?;
    let (mut number, mut unlinked) = (0, 0);
    let messages = trace
        .table::<LinkedMessage>()?
        .with_chunks(|chunk| cut.touches(*chunk.times_ns.start(), Some(*chunk.times_ns.end())));
    messages.try_for_each(|message| {
        let LinkedMessage { src, dst, send_call, recv_done_call, .. } = *message;
        if !cut.has_message(message.into()) {
            return Ok(());
        } else if send_call.is_none() || (message.recv_ns.is_some() && recv_done_call.is_none()) {
            unlinked += 1;
            return Ok(());
        }
        number += 1;
        let calls = [send_call, message.send_done_call, message.recv_call, recv_done_call];
        // One call's sends keep their order, since their receives are in order.
        (0..).zip([src, src, dst, dst]).zip(calls).try_for_each(|((end, rank), call)| {
            call.map_or(Ok(()), |call| message.push(&mut spool, rank, (call as i64, end), number))
        })
    })?;
    trace.table::<LinkedCollective>()?.try_for_each(|part| {
        if !cut.has(part.rank) {
            return Ok(());
        }
        number += 1;
        let mut push = |call, kind| part.push(&mut spool, part.rank, (call as i64, kind), number);
        push(part.call, BEGINS_COLLECTIVE)?;
        part.done_call.map_or(Ok(()), |call| push(call, COMPLETES_COLLECTIVE))
    })?;
    Ok((spool.finish()?, unlinked))
}

pub fn unpack((_, kind): Key, number: u64, words: Words, labels: &Names) -> Link {
    match ENDS.get(kind as usize) {
        Some(&end) => Link::Message(end, number, Spooled::unpack(words, labels)),
        None => {
            Link::Collective(kind == COMPLETES_COLLECTIVE, number, Spooled::unpack(words, labels))
        }
    }
}
