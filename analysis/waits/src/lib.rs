//! Who waited for whom, what first caused it, and what removing the cause would gain.

mod causes;
pub mod diff;
mod efficiency;
mod facts;
mod findings;
mod iterations;
mod path;
mod report;
pub mod scaling;
mod sweep;
mod wait_log;
mod wait_times;

use std::sync::mpsc;
use std::{panic, thread};

use rankscope_graph::Loader;
use rankscope_graph::tracks::Tracks;
pub use rankscope_graph::{Between, WaitKind};
use rankscope_query::selection::Scope;
use rankscope_trace::{Trace, TraceError};

use self::causes::CauseFinder;
pub use self::efficiency::Efficiency;
use self::facts::Facts;
pub use self::findings::{Evidence, Finding};
pub use self::iterations::{Iterations, Outlier};
use self::path::CriticalPath;
pub use self::path::PathSegment;
pub use self::report::{CodeRow, Diagnosis, KindRow, PathRow, RankTimes, WaitRow};
pub use self::wait_log::{Wait, WaitLog};

const BATCHES_IN_FLIGHT: usize = 32;

/// A diagnosis, and what the viewer draws of it.
pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    pub waits: WaitLog,
    /// In the order of time. Of a very long path, the shortest segments are left out.
    pub path: Vec<PathSegment>,
}

pub fn diagnose(trace: &Trace, scope: &Scope) -> Result<Diagnosed, TraceError> {
    let loader = Loader::new(trace)?;
    let tracks = Tracks::load(&loader, scope)?;
    let mut facts = Facts::new(&loader, scope, &tracks);

    // One thread finds the waits, and another their causes.
    let (clocks, causes) = thread::scope(|threads| {
        let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let finder = CauseFinder::new(&tracks, facts.runtime_ns);
        let causes = threads.spawn(move || finder.run(batches));
        let clocks = sweep::run(&facts, sender);
        (clocks, causes.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    let clocks = clocks?;
    let (wait_times, waits) = causes?;
    let ideal_ns = facts.selected.iter().map(|&track| clocks[track as usize].ideal_ns).max();
    facts.ideal_ns = ideal_ns.unwrap_or(0);
    facts.wait_times = wait_times;

    let path = CriticalPath::walk(&facts, &waits, &clocks)?;
    let diagnosis = Diagnosis::new(&facts, &path, Iterations::find(&facts)?);
    Ok(Diagnosed { diagnosis, waits, path: path.segments })
}
