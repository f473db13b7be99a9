//! Tells a loop that only polls from one that polls between stretches of work.

use std::collections::VecDeque;

use rankscope_graph::cpu_waits::Waiting;
use rankscope_trace::{RankInfo, view};

view! {
    pub LastCall of calls { rank, thread, call, function, start_ns, duration_ns, count, span_ns, site, object, comm, peer } with end_ns
}

/// A shorter call may be on its way out, through a buffer or an error handler.
pub const LEAST_BLOCKED_NS: i64 = 400_000_000;
/// How far back the polls are looked at, if there are more than a few rows.
const RECENT_NS: i64 = 1_000_000_000;
const FEW_ROWS: usize = 4;
/// Pairs of processor load, and processor time between two polls. Below both, no work is done: the
/// loop spins or yields, takes short naps, or sleeps.
const IDLE_BELOW: [(f64, f64); 3] = [(f64::MAX, 5e3), (0.2, 200e3), (0.01, f64::MAX)];

/// A longer gap between two polls is work, a nap, or another process's turn.
const LONG_GAP_NS: i64 = 100_000;
/// A load this far above the share of time outside such gaps is work between bursts of polls.
const LOAD_IN_GAPS: f64 = 0.3;

#[derive(Clone, Copy)]
struct Row {
    call: u64,
    start_ns: i64,
    end_ns: i64,
    inside_ns: i64,
    count: u64,
}

/// The polls with which a thread's log ends.
#[derive(Default)]
pub struct Polls {
    recent: VecDeque<Row>,
    since_ns: i64,
    /// The start and the number of some of the polls, ever fewer as the loop goes on.
    marks: Vec<(i64, u64)>,
}

pub struct Loop {
    pub since_ns: i64,
    /// Polls before this call belong to an earlier loop.
    pub first_call: u64,
}

impl Polls {
    pub fn clear(&mut self) {
        self.recent.clear();
    }

    pub fn push(&mut self, poll: &LastCall) {
        let &LastCall { call, start_ns, count, .. } = poll;
        let end_ns = poll.end_ns().unwrap_or(start_ns);
        let inside_ns = poll.duration_ns.unwrap_or(0);
        if self.recent.is_empty() {
            self.since_ns = start_ns;
            self.marks.clear();
        }
        let is_due = |&(ns, _): &(i64, u64)| {
            start_ns.saturating_sub(ns) > ns.saturating_sub(self.since_ns) / 8
        };
        if self.marks.last().is_none_or(is_due) {
            self.marks.push((start_ns, call));
        }
        self.recent.push_back(Row { call, start_ns, end_ns, inside_ns, count });
        while self.recent.len() > FEW_ROWS
            && end_ns.saturating_sub(self.recent[0].end_ns) > RECENT_NS
        {
            self.recent.pop_front();
        }
    }

    /// If the thread has done nothing else for a while, up to the end of its log.
    pub fn idle_loop(&self, rank: &RankInfo, waiting: &Waiting) -> Option<Loop> {
        let (first, last) = (self.recent.front()?, self.recent.back()?);
        let sum = |of: fn(&Row) -> f64| self.recent.iter().map(of).sum::<f64>();
        let count = sum(|row| row.count as f64);
        let span_ns = last.end_ns.saturating_sub(first.start_ns);
        let patience_ns = ((3.0 * span_ns as f64 / count) as i64).max(LEAST_BLOCKED_NS);
        let goes_on = rank.to_ns.saturating_sub(last.end_ns) <= patience_ns;
        let load = rank.cpu_load.unwrap_or(1.0);
        let work_ns = load.min(1.0) * (span_ns as f64 - sum(|row| row.inside_ns as f64)) / count;
        let pairs = self.recent.iter().zip(self.recent.iter().skip(1));
        let gaps = pairs.map(|(earlier, later)| later.start_ns.saturating_sub(earlier.end_ns));
        let gaps_ns: f64 = gaps.filter(|&ns| ns > LONG_GAP_NS).map(|ns| ns as f64).sum();
        // The load is that of the last moment, and the host may have been busier before.
        let ran_in_gaps_ns = gaps_ns - waiting.within(first.start_ns, last.end_ns) as f64;
        let load_in_gaps = load.min(1.0) - (1.0 - gaps_ns / span_ns as f64);
        let is_idle = IDLE_BELOW.iter().any(|most| load < most.0 && work_ns < most.1)
            && load_in_gaps.min(ran_in_gaps_ns / span_ns as f64) < LOAD_IN_GAPS;
        let from_ns = last.end_ns.saturating_sub(patience_ns);
        let recent_call = self.recent.iter().find(|row| row.end_ns >= from_ns)?.call;
        // The tracer logs each polled request anew only when the loop's age has doubled.
        let census_ns = self.since_ns.saturating_add(last.end_ns.saturating_sub(self.since_ns) / 4);
        let census_call = self.marks.iter().rfind(|mark| mark.0 <= census_ns)?.1;
        let first_call = recent_call.min(census_call);
        (count > 2.0 && span_ns >= LEAST_BLOCKED_NS && goes_on && is_idle)
            .then_some(Loop { since_ns: self.since_ns, first_call })
    }
}
