//! The ranks and times that an export covers.

use rankscope_trace::rows::{Call, Io, Sample, ThreadState};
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

    /// The part of it that is inside. Only a sleep is known to have lasted; any other is a moment.
    pub(crate) fn of_sample(&self, meta: &Meta, &sample: &Sample) -> Option<Sample> {
        let Sample { rank, time_ns, duration_ns, state, .. } = sample;
        let info = meta.ranks.get(rank.index()).filter(|_| self.has_samples && self.has(rank))?;
        if meta.profile_only || info.totals_from_ns.is_some_and(|from_ns| time_ns > from_ns) {
            let is_whole =
                self.touches(info.totals_from_ns.unwrap_or(0), None) && !self.splits_totals(info);
            return is_whole.then_some(sample);
        } else if state == ThreadState::Running || duration_ns <= 0 {
            return self.touches(time_ns, Some(time_ns)).then_some(sample);
        }
        let from_ns = time_ns.saturating_sub(duration_ns).max(self.start_ns);
        let time_ns = time_ns.min(self.end_ns);
        (from_ns < time_ns).then(|| Sample { time_ns, duration_ns: time_ns - from_ns, ..sample })
    }

    /// It holds just a part of the time for which the rank kept only totals.
    pub(crate) fn splits_totals(&self, info: &RankInfo) -> bool {
        let is_whole = |from_ns| self.start_ns <= from_ns && self.end_ns >= info.to_ns;
        info.totals_from_ns.is_some_and(|from_ns| from_ns <= self.end_ns && !is_whole(from_ns))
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
