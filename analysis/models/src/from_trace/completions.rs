//! Each call that completed receives, with those messages.

use rankscope_trace::{Name, Rank, Trace, TraceError, view};
use rustc_hash::FxHashSet;

use super::join::{Call, join};

const RECENT_CALLS: usize = 8;

view! { Link of messages { dst, recv_done_call } }
view! {
    pub Message of messages {
        src, dst, bytes, send_ns, recv_ns, recv_call, recv_done_call, mode, matching
    }
}

/// A call that completed at least one receive.
pub struct Completion {
    pub call: Call,
    /// The longest time outside MPI between the receiver's last few calls.
    pub computation_ns: i64,
    /// The function of its last call with any payload since it posted the receive.
    pub since_posting: Option<Name>,
    pub messages: u64,
    /// Of those messages, the one that was sent last.
    pub last: Message,
    /// No message from the same source was received before `last`.
    pub last_opens_channel: bool,
    pub largest_bytes: u64,
}

impl Completion {
    /// `calls` end with the one in question.
    fn new(calls: &[Call], message: &Message, opens_channel: bool) -> Self {
        let call = calls[calls.len() - 1];
        let is_own = |other: &&Call| (other.rank, other.thread) == (call.rank, call.thread);
        let recent = || calls.iter().rev().take(RECENT_CALLS).filter(is_own);
        let gap =
            |(next, call): (&Call, &Call)| Some(next.start_ns.saturating_sub(call.exit_ns()?));
        let posted = message.recv_call.unwrap_or(call.call);
        let since_posting = recent().skip(1).find(|other| other.call > posted && other.bytes > 0);
        Self {
            call,
            computation_ns: recent().zip(recent().skip(1)).filter_map(gap).max().unwrap_or(0),
            since_posting: since_posting.map(|other| other.function),
            messages: 0,
            last: *message,
            last_opens_channel: opens_channel,
            largest_bytes: 0,
        }
    }
}

/// Pairs of a destination and a source that it has heard from.
type Heard = FxHashSet<(Rank, Rank)>;

pub fn visit(trace: &Trace, mut visit: impl FnMut(&Completion)) -> Result<(), TraceError> {
    let add =
        |heard: &mut Heard, slot: &mut Option<Completion>, calls: &[Call], message: &Message| {
            let opens_channel = heard.insert((message.dst, message.src));
            let completion =
                slot.get_or_insert_with(|| Completion::new(calls, message, opens_channel));
            completion.messages += 1;
            completion.largest_bytes = completion.largest_bytes.max(message.bytes);
            if message.send_ns > completion.last.send_ns {
                (completion.last, completion.last_opens_channel) = (*message, opens_channel);
            }
        };
    let mut before = Heard::default();
    join(
        trace,
        |link: &Link| Some((link.dst, link.recv_done_call?)),
        add,
        |heard, mut completions| {
            for own in &mut completions {
                own.last_opens_channel =
                    own.last_opens_channel && !before.contains(&(own.last.dst, own.last.src));
                visit(own);
            }
            // Destinations come in order, and only the last may go on.
            if let Some(last) = completions.last() {
                before.extend(heard);
                before.retain(|&(dst, _)| dst == last.call.rank);
            }
        },
    )
}
