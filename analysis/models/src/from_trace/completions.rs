//! Each call that completed receives, with those messages.

use rankscope_trace::rows::{Call, Message};
use rankscope_trace::{Label, Rank, Trace, TraceError};
use rustc_hash::FxHashSet;

use super::join::Join;

const RECENT_CALLS: usize = 8;
const JOIN: Join<Message> = Join {
    call_columns: &[
        "rank",
        "thread",
        "call",
        "function",
        "start_ns",
        "duration_ns",
        "bytes",
        "error",
    ],
    link_columns: &["dst", "recv_done_call"],
    columns: &[
        "src",
        "dst",
        "bytes",
        "send_ns",
        "recv_ns",
        "recv_call",
        "recv_done_call",
        "mode",
        "matching",
    ],
    call_of: |message| Some((message.dst, message.recv_done_call?)),
};

/// A call that completed at least one receive.
#[derive(Clone, Copy)]
pub struct Completion {
    pub call: Call,
    pub before: Before,
    pub messages: u64,
    /// Of those messages, the one that was sent last.
    pub last: Message,
    /// No message from the same source was received before `last`.
    pub last_opens_channel: bool,
    pub largest_bytes: u64,
}

/// What the receiver did just before a call.
#[derive(Clone, Copy)]
pub struct Before {
    /// The longest time outside MPI between its last few calls.
    pub computation_ns: i64,
    /// The function of its last call since it posted the receive, if that call had any payload.
    pub since_posting: Option<Label>,
}

impl Before {
    /// `calls` end with the one in question.
    fn of(calls: &[Call], message: &Message) -> Self {
        let this = calls[calls.len() - 1];
        let recent = || {
            calls
                .iter()
                .rev()
                .take(RECENT_CALLS)
                .filter(|it| (it.rank, it.thread) == (this.rank, this.thread))
        };
        let gaps = recent()
            .zip(recent().skip(1))
            .filter_map(|(next, call)| Some(next.start_ns.saturating_sub(call.end_ns()?)));
        let posted = message.recv_call.unwrap_or(this.call);
        Self {
            computation_ns: gaps.max().unwrap_or(0),
            since_posting: recent()
                .skip(1)
                .find(|it| it.call > posted && it.bytes > 0)
                .map(|it| it.function),
        }
    }
}

pub struct Counts {
    pub total: u64,
    /// The messages whose completing call is in the trace.
    pub joined: u64,
}

pub fn visit(trace: &Trace, visit: impl FnMut(&Completion)) -> Result<Counts, TraceError> {
    let (mut channels, mut joined) = (Channels::default(), 0);
    let join = |slot: &mut Option<Completion>, calls: &[Call], message: &Message| {
        add(slot, calls, message, channels.opened_by(message));
        joined += 1;
    };
    JOIN.run(trace, join, visit)?;
    Ok(Counts { total: trace.table::<Message>()?.rows(), joined })
}

fn add(slot: &mut Option<Completion>, calls: &[Call], message: &Message, opens_channel: bool) {
    let completion = slot.get_or_insert_with(|| Completion {
        call: calls[calls.len() - 1],
        before: Before::of(calls, message),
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
