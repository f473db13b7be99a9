//! Joins a thread's polls into runs, and tells a loop that waits from one that polls in passing.
//!
//! A loop that waits goes on until one of its polls succeeds. Where a program often gives up instead,
//! it has other work to do, however little of that lies between two polls.

use rankscope_query::names::Point;
use rankscope_trace::polls::{POLL_GAP_NS, SPIN_GAP_NS};
use rustc_hash::FxHashMap;

use super::span::Span;
use super::track::Total;

/// From so many empty polls on, a run is a loop: a longer gap in it is an interruption.
const POLLS_OF_A_LOOP: u64 = 64;
/// A place polls in passing if at least one of so many loops there is given up.
const GIVEN_UP_ONE_IN: u64 = 4;

/// A call, or a row of folded polls.
#[derive(Clone, Copy)]
pub struct Calls {
    pub span: Span,
    pub total: Total,
    /// Without the gaps between folded polls.
    pub in_calls_ns: i64,
}

#[derive(Default)]
pub struct Polls {
    /// Polls without dependencies, which the next call may continue.
    run: Option<Calls>,
    /// The run's points, with its time at each.
    points: Vec<(Point, i64)>,
    last_point: Point,
    last_count: u64,
    /// It ends with a single poll after folded ones, as when that completes something untraced.
    seems_done: bool,
    /// How many loops at each point were given up, and how many there were.
    loops: FxHashMap<Point, (u64, u64)>,
}

impl Polls {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.run.is_some()
    }

    /// Returns the earlier run, if the poll does not continue it.
    pub fn add_empty(&mut self, poll: Calls) -> Option<Calls> {
        let ended = if self.is_continued_by(&poll) { None } else { self.end() };
        let (point, count) = (poll.span.point, poll.total.count);
        self.seems_done =
            self.is_open() && count == 1 && self.last_count > 1 && self.last_point == point;
        (self.last_point, self.last_count) = (point, count);
        match self.points.iter_mut().find(|known| known.0 == point) {
            Some((_, ns)) => *ns = ns.saturating_add(poll.in_calls_ns),
            None => self.points.push((point, poll.in_calls_ns)),
        }
        self.run = Some(self.run.map_or(poll, |run| run.joined(poll)));
        ended
    }

    /// For a poll with dependencies. A loop that waited for it becomes part of it; another run is returned.
    pub fn complete(&mut self, poll: &mut Calls) -> Option<Calls> {
        let is_continued = self.is_continued_by(poll);
        let (run, has_waited) = self.take(is_continued && self.has(poll.span.point))?;
        if !(has_waited && is_continued) {
            return Some(run);
        }
        *poll = run.joined(*poll);
        None
    }

    pub fn end(&mut self) -> Option<Calls> {
        Some(self.take(false)?.0)
    }

    fn has(&self, point: Point) -> bool {
        self.points.iter().any(|known| known.0 == point)
    }

    fn is_continued_by(&self, poll: &Calls) -> bool {
        self.run.is_some_and(|run| {
            let is_loop = run.total.count >= POLLS_OF_A_LOOP && self.has(poll.span.point);
            poll.span.start_ns - run.span.end_ns <= POLL_GAP_NS || is_loop
        })
    }

    /// The run, at the point that has most of its time, and whether it was a wait.
    fn take(&mut self, has_succeeded: bool) -> Option<(Calls, bool)> {
        let mut run = self.run.take()?;
        run.span.point = self.points.drain(..).max_by_key(|&(_, ns)| ns)?.0;
        let mut has_waited = has_succeeded || self.seems_done;
        if run.total.count >= POLLS_OF_A_LOOP {
            let (given_up, all) = self.loops.entry(run.span.point).or_default();
            (*given_up, *all) = (*given_up + u64::from(!has_waited), *all + 1);
            has_waited &= *given_up * GIVEN_UP_ONE_IN < *all;
        }
        if !has_waited {
            run.span.computing_ns = (run.span.end_ns - run.span.start_ns - run.in_calls_ns).max(0);
            run.total.polls = run.total.count;
        }
        Some((run, has_waited))
    }
}

impl Calls {
    fn joined(mut self, later: Self) -> Self {
        let gap_ns = later.span.start_ns - self.span.end_ns;
        let computing_ns = self.span.computing_ns.saturating_add(later.span.computing_ns);
        self.span.computing_ns =
            computing_ns.saturating_add(if gap_ns > SPIN_GAP_NS { gap_ns } else { 0 });
        self.span.end_ns = later.span.end_ns.max(self.span.end_ns);
        self.in_calls_ns = self.in_calls_ns.saturating_add(later.in_calls_ns);
        self.total.add(later.total);
        self
    }
}
