//! Joins each call to the messages that it received, one chunk of calls at a time.

use std::ops::RangeInclusive;

use rankscope_trace::rows::{Call, Message};
use rankscope_trace::{Chunk, Rank, Table, Trace, TraceError};
use rustc_hash::FxHashSet;

const CALL_COLUMNS: &[&str] = &["rank", "call", "function", "start_ns", "bytes", "error"];
const LINK_COLUMNS: &[&str] = &["dst", "recv_done_call"];
const MESSAGE_COLUMNS: &[&str] =
    &["src", "dst", "bytes", "send_ns", "recv_ns", "recv_done_call", "mode", "matching"];

type CallId = (Rank, u64);

/// A call that completed at least one receive.
#[derive(Clone, Copy)]
pub struct Completion {
    pub call: Call,
    pub messages: u64,
    /// Of those messages, the one that was sent last.
    pub last: Message,
    /// No message from the same source was received before `last`.
    pub last_opens_channel: bool,
    pub largest_bytes: u64,
}

pub struct Counts {
    pub total: u64,
    /// The messages whose completing call is in the trace.
    pub joined: u64,
}

pub fn visit(trace: &Trace, mut visit: impl FnMut(&Completion)) -> Result<Counts, TraceError> {
    let (calls, messages) = (trace.table::<Call>()?, trace.table::<Message>()?);
    let index = completing_calls_by_chunk(&messages)?;
    let mut channels = Channels::default();
    let mut joined = 0;
    for chunk in calls.chunks() {
        let mut rows = calls.read_chunk(chunk, Some(CALL_COLUMNS))?;
        rows.sort_unstable_by_key(call_id);
        let (Some(first), Some(last)) = (rows.first().map(call_id), rows.last().map(call_id))
        else {
            continue;
        };
        let mut completions = vec![None; rows.len()];
        let mut join = |message: &Message| {
            let id = completing_call(message).filter(|id| (first..=last).contains(id));
            if let Some(row) = id.and_then(|id| rows.binary_search_by_key(&id, call_id).ok()) {
                add(&mut completions[row], &rows[row], message, channels.opened_by(message));
                joined += 1;
            }
        };
        // Receives complete in any order, so several chunks of messages may belong to these calls.
        for (chunk, _) in
            index.iter().filter(|(_, ids)| *ids.start() <= last && first <= *ids.end())
        {
            messages.scan_chunk(chunk, Some(MESSAGE_COLUMNS), |batch| {
                batch.iter().for_each(&mut join)
            })?;
        }
        completions.iter().flatten().for_each(&mut visit);
    }
    Ok(Counts { total: messages.rows(), joined })
}

fn add(slot: &mut Option<Completion>, call: &Call, message: &Message, opens_channel: bool) {
    let completion = slot.get_or_insert(Completion {
        call: *call,
        messages: 0,
        last: *message,
        last_opens_channel: opens_channel,
        largest_bytes: 0,
    });
    completion.messages += 1;
    completion.largest_bytes = completion.largest_bytes.max(message.bytes);
    if message.send_ns > completion.last.send_ns {
        (completion.last, completion.last_opens_channel) = (*message, opens_channel);
    }
}

fn completing_calls_by_chunk(
    messages: &Table<Message>,
) -> Result<Vec<(&Chunk, RangeInclusive<CallId>)>, TraceError> {
    let mut index = Vec::new();
    for chunk in messages.chunks() {
        let rows = messages.read_chunk(chunk, Some(LINK_COLUMNS))?;
        let ids = || rows.iter().filter_map(completing_call);
        index.extend(ids().min().zip(ids().max()).map(|(first, last)| (chunk, first..=last)));
    }
    Ok(index)
}

fn call_id(call: &Call) -> CallId {
    (call.rank, call.call)
}

fn completing_call(message: &Message) -> Option<CallId> {
    Some((message.dst, message.recv_done_call?))
}

/// The sources that the current destination has heard from. Destinations come in order.
#[derive(Default)]
struct Channels {
    dst: Rank,
    sources: FxHashSet<Rank>,
}

impl Channels {
    fn opened_by(&mut self, message: &Message) -> bool {
        if message.dst != self.dst {
            self.dst = message.dst;
            self.sources.clear();
        }
        self.sources.insert(message.src)
    }
}
