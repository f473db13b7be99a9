//! Who waited for whom, what first caused it, and what removing the cause would gain.

mod causes;
pub mod diff;
mod efficiency;
mod facts;
mod file_access;
mod findings;
mod idling;
mod inside;
mod iterations;
mod losses;
mod median;
mod notes;
mod path;
mod report;
mod retiming;
pub mod scaling;
mod sweep;
mod unexpected;
mod wait_log;
mod wait_times;

use std::sync::mpsc;
use std::{panic, thread};

use rankscope_graph::Loader;
use rankscope_graph::cpu_waits::CpuWaits;
use rankscope_graph::tracks::Tracks;
pub use rankscope_graph::{Between, WaitKind};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::{Trace, TraceError};

use self::causes::CauseFinder;
pub use self::efficiency::Efficiency;
use self::facts::Facts;
pub use self::findings::{Evidence, Finding};
pub use self::iterations::{Iterations, Outlier};
pub use self::losses::Loss;
use self::path::CriticalPath;
pub use self::path::PathSegment;
pub use self::report::{CodeRow, Diagnosis, IdleRow, KindRow, PathRow, RankTimes, WaitRow};
use self::sweep::WaitFinder;
pub use self::wait_log::{Wait, WaitLog};

const BATCHES_IN_FLIGHT: usize = 32;
/// Waits for a processor are taken out of the run if they cost this share of it, or of its computation.
const CROWDED_SHARE: f64 = 0.05;

/// A diagnosis, and what the viewer draws of the real run.
pub struct Diagnosed {
    pub diagnosis: Diagnosis,
    pub waits: WaitLog,
    /// In the order of time. Of a very long path, the shortest segments are left out.
    pub path: Vec<PathSegment>,
}

pub fn diagnose(trace: &Trace, scope: &Scope) -> Result<Diagnosed, TraceError> {
    let run = Run::load(trace, scope)?;
    let mut facts = run.facts(&run.tracks);
    let (waits, path) = find_waits(&mut facts)?;
    let diagnosis = match run.without_cpu_waits()? {
        Some(diagnosis) => diagnosis,
        None => Diagnosis::new(&facts, &facts, &path)?,
    };
    Ok(Diagnosed { diagnosis, waits, path: path.segments })
}

/// Quicker than [`diagnose`] on a crowded run.
pub fn diagnosis(trace: &Trace, scope: &Scope) -> Result<Diagnosis, TraceError> {
    let run = Run::load(trace, scope)?;
    if let Some(diagnosis) = run.without_cpu_waits()? {
        return Ok(diagnosis);
    }
    let mut facts = run.facts(&run.tracks);
    let (_, path) = find_waits(&mut facts)?;
    Diagnosis::new(&facts, &facts, &path)
}

struct Run<'a> {
    loader: Loader<'a>,
    scope: &'a Scope,
    tracks: Tracks,
    cpu_waits: CpuWaits,
    /// By track, in the selected time.
    cpu_wait_ns: Vec<i64>,
}

impl<'a> Run<'a> {
    fn load(trace: &'a Trace, scope: &'a Scope) -> Result<Self, TraceError> {
        let loader = Loader::new(trace)?;
        let tracks = Tracks::load(&loader, scope)?;
        // Earlier waits stay, so that all tracks begin the selected time as they really did.
        let since = Window::lasting(scope.window.start_ns.max(loader.meta.begin_ns), None);
        let cpu_waits = CpuWaits::load(&loader, since)?;
        let sums = tracks.all.iter().enumerate().map(|(number, track)| {
            let stretches = cpu_waits.of_track(number).iter();
            stretches
                .map(|&(during, ns)| track.mask.share_of(ns, during.start_ns, during.end_ns))
                .sum()
        });
        Ok(Self { cpu_wait_ns: sums.collect(), loader, scope, tracks, cpu_waits })
    }

    fn facts(&'a self, tracks: &'a Tracks) -> Facts<'a> {
        Facts::new(&self.loader, self.scope, [tracks, &self.tracks], &self.cpu_wait_ns)
    }

    /// `None` if they are too few to matter.
    fn without_cpu_waits(&self) -> Result<Option<Diagnosis>, TraceError> {
        let real = self.facts(&self.tracks);
        let matters = |ns: f64| ns > CROWDED_SHARE * real.runtime_ns as f64;
        // At worst, each track's waits hold up all others.
        if !matters(self.cpu_wait_ns.iter().map(|&ns| ns as f64).sum()) {
            return Ok(None);
        }
        let (tracks, retiming) = sweep::without_cpu_waits(&real, &self.cpu_waits)?;
        let mut facts = Facts { retiming: Some(&retiming), ..self.facts(&tracks) };
        let delayed_ns: f64 = retiming.delayed_computing_ns.iter().map(|&ns| ns as f64).sum();
        if !matters((real.runtime_ns - facts.runtime_ns) as f64)
            && !matters(delayed_ns / real.traced.len() as f64)
        {
            return Ok(None);
        }
        let (_, path) = find_waits(&mut facts)?;
        Diagnosis::new(&real, &facts, &path).map(Some)
    }
}

/// Completes the facts.
fn find_waits(facts: &mut Facts) -> Result<(WaitLog, CriticalPath), TraceError> {
    // One thread finds the waits, and another their causes.
    let (clocks, causes) = thread::scope(|threads| {
        let (sender, batches) = mpsc::sync_channel(BATCHES_IN_FLIGHT);
        let finder = CauseFinder::new(facts.tracks, facts.runtime_ns);
        let causes = threads.spawn(move || finder.run(batches));
        let clocks = sweep::run(facts, WaitFinder::new(facts, sender)).map(WaitFinder::finish);
        (clocks, causes.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    let clocks = clocks?;
    let (wait_times, waits) = causes?;
    let ideal_ns = facts.selected.iter().map(|&track| clocks[track as usize].ideal_ns).max();
    facts.ideal_ns = ideal_ns.unwrap_or(0);
    facts.wait_times = wait_times;
    let path = CriticalPath::walk(facts, &waits, &clocks)?;
    Ok((waits, path))
}
