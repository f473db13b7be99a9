//! Who waited for whom, what first caused it, and what removing the cause would gain.

mod blame;
mod books;
pub mod diff;
mod efficiency;
mod findings;
mod history;
mod iterations;
mod ledger;
mod path;
mod player;
mod report;
pub mod scaling;
mod wait_log;

use std::sync::mpsc;
use std::{panic, thread};

use rankscope_trace::{Meta, Rank, Trace, TraceError};

use self::books::Books;
pub use self::efficiency::Efficiency;
pub use self::findings::{Evidence, Finding};
pub use self::iterations::{Iterations, Outlier};
use self::ledger::{Key, Ledger, Sum};
use self::path::CriticalPath;
pub use self::path::PathSegment;
use self::player::WaitPlayer;
pub use self::report::{CodeRow, Diagnosis, KindRow, PathRow, RankTimes, WaitRow};
pub use self::wait_log::{Wait, WaitLog};
pub use rankscope_graph::WaitKind;
use rankscope_graph::{Code, Steps, sweep};
use rankscope_query::names::{Landmark, Names};
use rankscope_query::selection::Scope;
use rankscope_query::{Lanes, Window};

/// Longer than any real uncertainty, and short enough not to overflow.
const MAX_SLACK_NS: i64 = 1_000_000_000;

const BATCHES_IN_FLIGHT: usize = 32;

/// A diagnosis, and what the viewer draws of it.
pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    pub waits: WaitLog,
    /// In the order of time. Of a very long path, the shortest segments are left out.
    pub path: Vec<PathSegment>,
}

/// All that is known after the sweep.
struct Facts<'a> {
    meta: &'a Meta,
    scope: &'a Scope,
    names: &'a Names,
    lanes: &'a Lanes,
    steps: &'a Steps,
    /// The lanes of the selected ranks that left a log.
    selected: Vec<usize>,
    /// The selected time of the rank that has the most of it.
    runtime_ns: i64,
    ideal_ns: i64,
    /// Of all ranks: a gain does not depend on the selection.
    ledger: Ledger,
}

pub fn diagnose(trace: &Trace, scope: &Scope) -> Result<Diagnosed, TraceError> {
    let (meta, names, lanes) = (trace.meta(), &Names::of(trace)?, &Lanes::of(trace.meta()));
    let steps = &Steps::of(trace, names, lanes, scope)?;
    let is_selected = |rank: Rank| scope.has(rank) && meta.ranks[rank.index()].host.is_some();
    let selected: Vec<_> =
        (0..lanes.all().len()).filter(|&lane| is_selected(lanes.all()[lane].rank)).collect();
    let runtime_ns =
        selected.iter().map(|&lane| steps.lanes[lane].mask.length_ns()).max().unwrap_or(0);

    let uncertainty_ns = meta.hosts.iter().filter_map(|host| host.clock.uncertainty_ns).max();
    let slack_ns = 2 * uncertainty_ns.unwrap_or(0).clamp(0, MAX_SLACK_NS);
    // One thread finds the waits, and another their causes.
    let (played, booked) = thread::scope(|threads| {
        let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let books = threads.spawn(move || Books::new(steps, lanes, runtime_ns).keep(batches));
        let mut player = WaitPlayer::new(steps, names, runtime_ns, sender);
        let swept = sweep(steps, slack_ns, &mut player);
        let played = player.finish();
        (swept.map(|()| played), books.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    let (played, (ledger, waits)) = (played?, booked?);

    let ideal_ns = selected.iter().map(|&lane| played.ideal_ns[lane]).max().unwrap_or(0);
    let facts = Facts { meta, scope, names, lanes, steps, selected, runtime_ns, ideal_ns, ledger };
    let path = CriticalPath::walk(&facts, &waits, &played.last_entry_ns)?;
    let iterations = Iterations::find(&facts)?;
    let diagnosis = Diagnosis::new(&facts, &path, iterations);
    Ok(Diagnosed { diagnosis, waits, path: path.segments })
}

impl Facts<'_> {
    fn rank(&self, lane: u32) -> Rank {
        self.lanes.all()[lane as usize].rank
    }

    fn selected_waits(&self) -> impl Iterator<Item = (&Key, &Sum)> {
        self.ledger.iter().filter(|(key, _)| self.scope.has(self.rank(key.lane)))
    }

    /// Of the ranks that left a log.
    fn all_lanes(&self) -> impl Iterator<Item = u32> {
        (0..self.lanes.all().len() as u32)
            .filter(|&lane| self.meta.ranks[self.rank(lane).index()].host.is_some())
    }

    fn window(&self) -> Window {
        self.scope.window.intersection(Scope::whole(self.meta))
    }

    /// `between MPI_Barrier (step.c:40) and MPI_Send (step.c:52)`, or `in MPI_Send (step.c:52)`.
    fn describe(&self, code: Code) -> String {
        let to = self.names.describe(code.to());
        code.from().map_or_else(
            || format!("in {to}"),
            |from| format!("between {} and {to}", self.names.describe(from)),
        )
    }

    /// Why the numbers may mislead.
    fn notes(&self) -> Vec<String> {
        let is_short = |&lane: &usize| {
            let (rank, recorded) = (self.lanes.all()[lane].rank, self.lanes.all()[lane].recorded);
            self.steps.lanes[lane].mask.length_ns()
                < self.scope.mask(rank).overlap(recorded.start_ns, recorded.end_ns)
        };
        let is_helper = |&lane: &usize| {
            let mut points = self.steps.lanes[lane].totals.keys().map(|code| code.to());
            self.lanes.all()[lane].thread > 0
                && !points.any(|point| self.names.is(point, Landmark::Idle))
        };
        let notes = [
            (
                self.meta.filtered,
                "A filter left calls out of the trace. Their time counts as computation, and their waits are missing.",
            ),
            (
                self.selected.iter().any(is_helper),
                "Threads outside OpenMP count as workers too, so one that only listens lowers the load balance.",
            ),
            (
                !self.meta.complete,
                "The trace is partial. Calls that never returned count as time in MPI, not as waits.",
            ),
            (
                self.selected.iter().any(is_short),
                match self.meta.totals_from_ns() {
                    Some(_) => "The end of the run, which has only totals, is left out.",
                    None => "Time in which the tracer was paused is left out.",
                },
            ),
            (
                self.meta.is_crowded(),
                "Threads outnumber processors, so waits measure the operating system's scheduler as well as the program.",
            ),
            (
                self.meta.hosts.iter().skip(1).any(|host| host.clock.uncertainty_ns.is_none()),
                "Some hosts' clocks could not be aligned, so waits between hosts may be wrong.",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }
}
