//! The depths of a rank's two queues, derived from its matched messages. A message is taken to
//! arrive when it is sent, since no trace says more.

use rankscope_trace::rows::{Matching, State, StateSource};
use rankscope_trace::{Label, Rank};

use super::Outcome;
use super::flag::ENDED;

const POSTED: usize = 0;
const UNEXPECTED: usize = 1;

/// For each queue, when something entered it and when something left.
#[derive(Default)]
pub struct DerivedQueues([[Vec<i64>; 2]; 2]);

impl DerivedQueues {
    pub fn add(&mut self, outcome: &Outcome) {
        let (queue, entered, left) = match *outcome {
            Outcome::Message { ref message, receive: Some(receive), .. }
                if receive.posted_ns <= message.send_ns =>
            {
                (POSTED, receive.posted_ns, Some(message.send_ns))
            }
            Outcome::Message { ref message, .. } if message.matching == Matching::Untraced => {
                return;
            }
            Outcome::Message { ref message, receive, .. } => {
                (UNEXPECTED, message.send_ns, receive.map(|receive| receive.posted_ns))
            }
            Outcome::ReceiveAlone { receive, .. } => (
                POSTED,
                receive.posted_ns,
                (receive.flags & ENDED != 0).then_some(receive.ended_ns),
            ),
        };
        self.0[queue][0].push(entered);
        self.0[queue][1].extend(left);
    }

    /// A row for each change, one queue after the other.
    pub fn into_rows(self, rank: Rank) -> impl Iterator<Item = State> {
        self.0.into_iter().zip([State::POSTED_QUEUE, State::UNEXPECTED_QUEUE]).flat_map(
            move |([mut entered, mut left], name)| {
                entered.sort_unstable();
                left.sort_unstable();
                let (name, mut ins, mut outs) = (Label::from(name), 0, 0);
                std::iter::from_fn(move || {
                    let time_ns = *entered.get(ins).into_iter().chain(left.get(outs)).min()?;
                    ins += entered[ins..].iter().take_while(|&&ns| ns == time_ns).count();
                    outs += left[outs..].iter().take_while(|&&ns| ns == time_ns).count();
                    Some(State {
                        rank,
                        thread: 0,
                        time_ns,
                        source: StateSource::Derived,
                        name,
                        value: ins as i64 - outs as i64,
                    })
                })
            },
        )
    }
}
