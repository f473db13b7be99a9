//! The ranks and times that an export covers.

use rankscope_trace::rows::Call;
use rankscope_trace::{Rank, RankInfo, Trace, view};

view! { pub(crate) MessageEnds of messages { src, dst, send_ns, recv_ns } }

/// The part to write. Ranks keep their numbers, and times their clock.
pub struct Cut {
    pub start_ns: i64,
    pub end_ns: i64,
    /// By rank.
    pub ranks: Vec<bool>,
}

impl Cut {
    pub fn whole(trace: &Trace) -> Self {
        Self { start_ns: i64::MIN, end_ns: i64::MAX, ranks: vec![true; trace.meta().ranks.len()] }
    }

    pub(crate) fn has(&self, rank: Rank) -> bool {
        self.ranks.get(rank.index()).is_some_and(|&is_in| is_in)
    }

    /// `end_ns` is `None` for what never ended.
    pub(crate) fn touches(&self, start_ns: i64, end_ns: Option<i64>) -> bool {
        start_ns <= self.end_ns && end_ns.is_none_or(|end_ns| end_ns >= self.start_ns)
    }

    pub(crate) fn has_call(&self, call: &Call) -> bool {
        self.has(call.rank) && self.touches(call.start_ns, call.end_ns())
    }

    /// With both of its ends.
    #[inline]
    pub(crate) fn has_message(&self, message: MessageEnds) -> bool {
        let mut times_ns = [Some(message.send_ns), message.recv_ns].into_iter().flatten();
        self.has(message.src)
            && self.has(message.dst)
            && times_ns.all(|ns| self.touches(ns, Some(ns)))
    }

    /// The rank's time in the cut.
    pub(crate) fn extent_ns(&self, rank: Rank, info: &RankInfo) -> Option<(i64, i64)> {
        let (from_ns, to_ns) = (info.from_ns.max(self.start_ns), info.to_ns.min(self.end_ns));
        (self.has(rank) && info.host.is_some() && from_ns <= to_ns)
            .then_some((from_ns.max(0), to_ns.max(0)))
    }
}
