//! The messages in flight during a window.

use std::ops::RangeInclusive;

use rankscope_trace::rows::Message;
use rankscope_trace::{Rank, TraceError};

use super::store::Timed;
use super::{Timeline, Window};

/// A message that was received.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Flight {
    pub src: Rank,
    pub dst: Rank,
    pub send_ns: i64,
    pub recv_ns: i64,
}

impl Timeline {
    /// The messages that these ranks receive; `None` as soon as there are more than `limit`.
    pub fn flights(
        &mut self,
        receivers: RangeInclusive<Rank>,
        window: Window,
        limit: usize,
    ) -> Result<Option<Vec<Flight>>, TraceError> {
        let mut flights = Vec::new();
        for rank in (receivers.start().0..=receivers.end().0).map(Rank) {
            for id in self.messages.find(rank, |piece| piece.extent.overlaps(window)) {
                for message in self.messages.rows(id)?.iter() {
                    if let &Message { src, dst, send_ns, recv_ns: Some(recv_ns), .. } = message
                        && message.extent().overlaps(window)
                        && !self.lanes.of_rank(src).is_empty()
                    {
                        flights.push(Flight { src, dst, send_ns, recv_ns });
                    }
                }
                if flights.len() > limit {
                    return Ok(None);
                }
            }
        }
        Ok(Some(flights))
    }
}

impl Timed for Message {
    const SCANNED: &[&str] = &["dst", "send_ns", "recv_ns"];

    fn rank(&self) -> Rank {
        self.dst
    }

    fn thread(&self) -> u32 {
        0
    }

    fn extent(&self) -> Window {
        let recv_ns = self.recv_ns.unwrap_or(self.send_ns);
        Window::new(self.send_ns.min(recv_ns), self.send_ns.max(recv_ns).saturating_add(1))
    }
}
