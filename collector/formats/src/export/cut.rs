//! The ranks and times that an export covers.

use rankscope_trace::rows::{Call, Io, Sample};
use rankscope_trace::{Meta, Rank, RankInfo, TraceFolder, view};

view! { pub(crate) MessageEnds of messages { src, dst, send_ns, recv_ns } }

/// The part to write. Ranks keep their numbers, and times their clock.
pub struct Cut {
    pub start_ns: i64,
    pub end_ns: i64,
    /// By rank.
    pub ranks: Vec<bool>,
    pub has_samples: bool,
}

impl Cut {
    pub fn whole(trace: &TraceFolder) -> Self {
        let ranks = vec![true; trace.meta().ranks.len()];
        Self { start_ns: i64::MIN, end_ns: i64::MAX, ranks, has_samples: true }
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

    pub(crate) fn has_io(&self, io: &Io) -> bool {
        self.has(io.rank) && self.touches(io.start_ns, Some(io.end_ns()))
    }

    pub(crate) fn has_sample(&self, meta: &Meta, sample: &Sample) -> bool {
        let split_ns = meta.ranks.get(sample.rank.index()).and_then(|info| self.split_totals(info));
        self.has_samples
            && self.has(sample.rank)
            && self.touches(sample.time_ns, Some(sample.time_ns))
            && split_ns.is_none_or(|from_ns| sample.time_ns < from_ns)
    }

    /// When the rank began to keep only totals, if the cut holds just a part of their time.
    pub(crate) fn split_totals(&self, info: &RankInfo) -> Option<i64> {
        let is_whole = |from_ns| self.start_ns <= from_ns && self.end_ns >= info.to_ns;
        info.totals_from_ns.filter(|&from_ns| from_ns <= self.end_ns && !is_whole(from_ns))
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
