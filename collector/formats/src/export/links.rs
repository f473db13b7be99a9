//! Sorts messages and collectives by the calls that begin and complete them.

use rankscope_trace::rows::{Collective, Message};
use rankscope_trace::{Label, Rank, Trace, TraceError};

use super::Cut;
use crate::sorter::{Batch, Sorter, Words};

/// What a call does to a message.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Send,
    SendDone,
    Post,
    Receive,
}

const ENDS: [End; 4] = [End::Send, End::SendDone, End::Post, End::Receive];

#[derive(Clone, Copy)]
pub enum Link {
    /// With a number for the message, from 1.
    Message(End, u64, Message),
    /// With a number too, and whether the call completes it rather than begins it.
    Collective(bool, u64, Collective),
}

/// How many messages in the cut lack a call for an end that they have.
pub fn sort(trace: &Trace, cut: &Cut, sorter: &Sorter) -> Result<u64, TraceError> {
    let (mut batch, mut number, mut unlinked) = (Batch::default(), 0, 0);
    let optional = |value: Option<u64>| value.map_or(0, |it| it.wrapping_add(1));
    let table = trace.table::<Message>()?;
    for chunk in table
        .chunks()
        .iter()
        .filter(|it| cut.touches(*it.times_ns.start(), Some(*it.times_ns.end())))
    {
        for it in table.read_chunk(chunk, None)?.iter().filter(|it| cut.has_message(it)) {
            if it.send_call.is_none() || (it.recv_ns.is_some() && it.recv_done_call.is_none()) {
                unlinked += 1;
                continue;
            }
            number += 1;
            let calls = [it.send_call, it.send_done_call, it.recv_call, it.recv_done_call];
            let [send, send_done, post, receive] = calls.map(optional);
            let times = [it.send_ns.cast_unsigned(), optional(it.recv_ns.map(i64::cast_unsigned))];
            let [src, dst, tag, comm] =
                [it.src.0, it.dst.0, it.tag.cast_unsigned(), it.comm].map(u64::from);
            for (end, call) in (0..).zip(calls).filter_map(|(end, call)| Some((end, call?))) {
                let words = [
                    end, number, src, dst, tag, comm, it.bytes, times[0], times[1], send,
                    send_done, post, receive,
                ];
                // One call's sends keep their order, since their receives are in order.
                batch.push_words(
                    if end < 2 { it.src.0 } else { it.dst.0 },
                    (call.cast_signed(), end.cast_signed()),
                    &words,
                );
            }
        }
        sorter.add_if_full(&mut batch)?;
    }
    let table = trace.table::<Collective>()?;
    for chunk in table.chunks() {
        for it in table.read_chunk(chunk, None)?.iter().filter(|it| cut.has(it.rank)) {
            number += 1;
            let root = optional(it.root.map(|root| root.0.into()));
            for (kind, call) in (4..)
                .zip([Some(it.call), it.done_call])
                .filter_map(|(kind, call)| Some((kind, call?)))
            {
                let words = [
                    kind,
                    number,
                    it.comm.into(),
                    root,
                    it.bytes_sent,
                    it.bytes_received,
                    it.call,
                    optional(it.done_call),
                    it.instance,
                ];
                batch.push_with_text(
                    it.rank.0,
                    (call.cast_signed(), kind.cast_signed()),
                    &words,
                    &it.function,
                );
            }
        }
        sorter.add_if_full(&mut batch)?;
    }
    sorter.add(&mut batch)?;
    Ok(unlinked)
}

impl Link {
    pub(super) fn read(rank: Rank, mut words: Words) -> Self {
        let ([kind, number], optional) = (words.take(), |word: u64| word.checked_sub(1));
        let Some(&end) = ENDS.get(kind as usize) else {
            let [comm, root, bytes_sent, bytes_received, call, done, instance] = words.take();
            let (function, root) = (
                Label::from(String::from_utf8_lossy(words.rest()).as_ref()),
                optional(root).map(|it| Rank(it as u32)),
            );
            let row = Collective {
                rank,
                comm: comm as u32,
                instance,
                function,
                call,
                done_call: optional(done),
                root,
                bytes_sent,
                bytes_received,
                ..Collective::default()
            };
            return Self::Collective(kind == 5, number, row);
        };
        let [src, dst, tag, comm, bytes, send_ns, recv_ns] = words.take();
        let [send_call, send_done_call, recv_call, recv_done_call] = words.take().map(optional);
        let message = Message {
            src: Rank(src as u32),
            dst: Rank(dst as u32),
            tag: (tag as u32).cast_signed(),
            comm: comm as u32,
            bytes,
            send_ns: send_ns.cast_signed(),
            recv_ns: optional(recv_ns).map(u64::cast_signed),
            send_call,
            send_done_call,
            recv_call,
            recv_done_call,
            ..Message::default()
        };
        Self::Message(end, number, message)
    }
}
