//! What becomes of each send and receive, and what is gathered from that.

use rankscope_trace::rows::{Matching, Message, State, StateSource};
use rankscope_trace::{Name, Rank};
use serde::{Deserialize, Serialize};

use super::operations::ReceiveOp;
use super::operations::flag::{IN_DOUBT, OUTSIDE, UNTOLD, VOID};

/// Its times are those of the trace.
#[expect(clippy::large_enum_variant, reason = "one at a time is passed on")]
pub enum Outcome<'a> {
    /// `visible` is false if pauses or filters hid every call of the message.
    Message {
        message: Message,
        receive: Option<&'a ReceiveOp>,
        visible: bool,
        has_send_ended: bool,
    },
    /// `unexplained`: it completed, and its sender was traced throughout.
    ReceiveAlone { receive: &'a ReceiveOp, unexplained: bool },
}

impl Outcome<'_> {
    /// Whether it would be the same with more of the logs.
    #[inline(always)]
    pub fn is_final(&self) -> bool {
        match self {
            Self::Message { message, has_send_ended, .. } => {
                message.recv_ns.is_some() && *has_send_ended
            }
            Self::ReceiveAlone { receive, .. } => {
                receive.end().is_some() && receive.flags & (VOID | OUTSIDE) != 0
            }
        }
    }
}

/// The outcomes that a trace warns of.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct MatchCounts {
    pub uncertain: u64,
    /// Messages that arrive before they were sent, and those of them that are uncertain.
    pub backward: u64,
    pub backward_and_uncertain: u64,
    /// Receives that completed without a send, and those of them that are unexplained.
    pub alone: u64,
    pub unexplained: u64,
    /// Wildcard receives whose message neither a status nor the order of the sends tells.
    pub untold: u64,
}

impl MatchCounts {
    #[inline(always)]
    pub fn count(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Message { message, .. } => {
                let is_uncertain = message.matching == Matching::Uncertain;
                self.uncertain += u64::from(is_uncertain);
                if message.recv_ns.is_some_and(|ns| ns < message.send_ns) {
                    self.backward += 1;
                    self.backward_and_uncertain += u64::from(is_uncertain);
                }
            }
            Outcome::ReceiveAlone { receive, unexplained } => {
                self.alone += u64::from(receive.end().is_some());
                self.unexplained += u64::from(*unexplained);
                self.untold += u64::from(receive.flags & (UNTOLD | IN_DOUBT) == UNTOLD);
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.uncertain += other.uncertain;
        self.backward += other.backward;
        self.backward_and_uncertain += other.backward_and_uncertain;
        self.alone += other.alone;
        self.unexplained += other.unexplained;
        self.untold += other.untold;
    }
}

/// The depths of a rank's two queues. A message is taken to arrive when it is sent, since no trace
/// says more.
#[derive(Default)]
pub struct DerivedQueues {
    posted: Queue,
    unexpected: Queue,
}

#[derive(Default)]
struct Queue {
    entered_ns: Vec<i64>,
    left_ns: Vec<i64>,
}

impl DerivedQueues {
    #[inline]
    pub fn add(&mut self, outcome: &Outcome) {
        match outcome {
            Outcome::Message { message, receive, .. } => match receive.map(|op| op.posted) {
                Some(ns) if ns <= message.send_ns => self.posted.add(ns, Some(message.send_ns)),
                _ if message.matching == Matching::Untraced => {}
                posted_ns => self.unexpected.add(message.send_ns, posted_ns),
            },
            Outcome::ReceiveAlone { receive, .. } => self.posted.add(receive.posted, receive.end()),
        }
    }

    /// A row for each change, one queue after the other.
    pub fn into_rows(self, rank: Rank) -> impl Iterator<Item = State> {
        let posted = self.posted.into_rows(rank, State::POSTED_QUEUE.into());
        posted.chain(self.unexpected.into_rows(rank, State::UNEXPECTED_QUEUE.into()))
    }
}

impl Queue {
    #[inline]
    fn add(&mut self, entered_ns: i64, left_ns: Option<i64>) {
        self.entered_ns.push(entered_ns);
        self.left_ns.extend(left_ns);
    }

    fn into_rows(mut self, rank: Rank, name: Name) -> impl Iterator<Item = State> {
        self.entered_ns.sort_unstable();
        self.left_ns.sort_unstable();
        let (mut ins, mut outs) = (0, 0);
        std::iter::from_fn(move || {
            let (entered, left) = (&self.entered_ns[ins..], &self.left_ns[outs..]);
            let time_ns = *entered.first().into_iter().chain(left.first()).min()?;
            ins += entered.iter().take_while(|&&ns| ns == time_ns).count();
            outs += left.iter().take_while(|&&ns| ns == time_ns).count();
            let value = ins as i64 - outs as i64;
            Some(State { rank, thread: 0, time_ns, source: StateSource::Derived, name, value })
        })
    }
}
