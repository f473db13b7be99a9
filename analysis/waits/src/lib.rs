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

use rankscope_graph::Loader;
use rankscope_graph::cpu_waits::CpuWaits;
use rankscope_graph::tracks::{Slice, Tracks};
pub use rankscope_graph::{Between, WaitKind};
use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::{Trace, TraceError};
use rankscope_work::Steps;
use rankscope_work::stored::Slot;

pub use self::efficiency::Efficiency;
use self::facts::Facts;
pub use self::findings::{Evidence, Finding};
pub use self::iterations::{Iterations, Outlier};
pub use self::losses::Loss;
use self::path::CriticalPath;
pub use self::path::PathSegment;
pub use self::report::{CodeRow, Diagnosis, IdleRow, KindRow, PathRow, RankTimes, WaitRow};
pub use self::wait_log::{Wait, WaitLog};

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
    let run = Run::load(trace, scope, &Steps::default())?;
    let mut facts = run.facts(&run.tracks);
    let Found { waits, path, iterations } = find_waits(&mut facts, &run.slices, &Steps::default())?;
    let diagnosis =
        slot(trace, scope).get_or(|| match run.without_cpu_waits(&Steps::default())? {
            Some(diagnosis) => Ok(diagnosis),
            None => Diagnosis::new(&facts, &facts, &path, iterations),
        })?;
    Ok(Diagnosed { diagnosis: as_asked(diagnosis, trace, scope), waits, path: path.segments })
}

/// Quicker than [`diagnose`] on a crowded run, and at once if it is stored.
pub fn diagnosis(trace: &Trace, scope: &Scope) -> Result<Diagnosis, TraceError> {
    match stored_diagnosis(trace, scope) {
        Some(diagnosis) => Ok(diagnosis),
        None => {
            diagnosis_in(trace, scope, &Steps::default()).map(|own| own.expect("one process leads"))
        }
    }
}

pub fn stored_diagnosis(trace: &Trace, scope: &Scope) -> Option<Diagnosis> {
    slot(trace, scope).get().map(|diagnosis| as_asked(diagnosis, trace, scope))
}

fn slot(trace: &Trace, scope: &Scope) -> Slot {
    Slot::of([&**trace], &format!("diagnosis {}", scope.key()))
}

/// Commands name one scope in different ways, and JSON has only a warning's words.
fn as_asked(diagnosis: Diagnosis, trace: &Trace, scope: &Scope) -> Diagnosis {
    Diagnosis {
        selection: scope.selected.clone(),
        warnings: trace.meta().warnings.clone(),
        ..diagnosis
    }
}

/// Every rank of a team calls it. Only the leader gets the result.
pub fn diagnosis_in(
    trace: &Trace,
    scope: &Scope,
    steps: &Steps,
) -> Result<Option<Diagnosis>, TraceError> {
    let run = Run::load(trace, scope, steps)?;
    let mut diagnosis = run.without_cpu_waits(steps)?;
    let is_done = diagnosis.is_some().then_some(());
    if steps.team.map_or(Ok(is_done), |team| team.announce(is_done))?.is_none() {
        let mut facts = run.facts(&run.tracks);
        let Found { path, iterations, .. } = find_waits(&mut facts, &run.slices, steps)?;
        diagnosis =
            steps.leads().then(|| Diagnosis::new(&facts, &facts, &path, iterations)).transpose()?;
    }
    Ok(diagnosis.inspect(|diagnosis| slot(trace, scope).put(diagnosis)))
}

struct Run<'a> {
    loader: Loader<'a>,
    scope: &'a Scope,
    tracks: Tracks,
    slices: Vec<Slice>,
    cpu_waits: CpuWaits,
    /// By track, in the selected time.
    cpu_wait_ns: Vec<i64>,
}

impl<'a> Run<'a> {
    fn load(trace: &'a Trace, scope: &'a Scope, steps: &Steps) -> Result<Self, TraceError> {
        let loader = Loader::new(trace)?;
        let tracks = Tracks::load(&loader, scope, steps)?;
        // Earlier waits stay, so that all tracks begin the selected time as they really did.
        let since = Window::lasting(scope.window.start_ns.max(loader.meta.begin_ns), None);
        let cpu_waits = CpuWaits::load(&loader, since)?;
        let sums = tracks.all.iter().enumerate().map(|(number, track)| {
            let stretches = cpu_waits.of_track(number).iter();
            stretches
                .map(|&(during, ns)| track.mask.share_of(ns, during.start_ns, during.end_ns))
                .sum()
        });
        let slices = tracks.slices(&loader.names);
        Ok(Self { cpu_wait_ns: sums.collect(), loader, scope, tracks, slices, cpu_waits })
    }

    fn facts(&'a self, tracks: &'a Tracks) -> Facts<'a> {
        Facts::new(&self.loader, self.scope, [tracks, &self.tracks], &self.cpu_wait_ns)
    }

    /// `None` if they are too few to matter, and on the ranks of a team that only help.
    fn without_cpu_waits(&self, steps: &Steps) -> Result<Option<Diagnosis>, TraceError> {
        let real = self.facts(&self.tracks);
        let matters = |ns: f64| ns > CROWDED_SHARE * real.runtime_ns as f64;
        // At worst, each track's waits hold up all others.
        if !matters(self.cpu_wait_ns.iter().map(|&ns| ns as f64).sum()) {
            return Ok(None);
        }
        // That holds for the noise of any large job, and retiming has one thread. So the slices are
        // asked first, with a margin.
        let (slices, waits) = (&self.slices, &sweep::Waits::of(&real, &self.cpu_waits));
        let is_noise = slices.len() > 1
            && !self.cpu_wait_ns.iter().any(|&ns| matters(ns as f64))
            && !matters(1.25 * sweep::time_lost_to_cpu_waits(&real, waits, slices, steps)? as f64);
        if is_noise || !steps.leads() {
            return Ok(None);
        }
        let (tracks, retiming) = sweep::without_cpu_waits(&real, waits)?;
        let mut facts = Facts { retiming: Some(&retiming), ..self.facts(&tracks) };
        let delayed_ns: f64 = retiming.delayed_computing_ns.iter().map(|&ns| ns as f64).sum();
        if !matters((real.runtime_ns - facts.runtime_ns) as f64)
            && !matters(delayed_ns / real.traced.len() as f64)
        {
            return Ok(None);
        }
        let slices = &tracks.slices(real.names);
        let Found { path, iterations, .. } = find_waits(&mut facts, slices, &Steps::default())?;
        Diagnosis::new(&real, &facts, &path, iterations).map(Some)
    }
}

struct Found {
    waits: WaitLog,
    path: CriticalPath,
    iterations: Option<Iterations>,
}

/// Completes the facts.
fn find_waits(facts: &mut Facts, slices: &[Slice], steps: &Steps) -> Result<Found, TraceError> {
    // They are found on one track, by one thread.
    let mut swept = None;
    let iterations = rayon::in_place_scope(|scope| {
        scope.spawn(|_| swept = Some(sweep::find_waits(facts, slices, steps)));
        if steps.leads() { Iterations::find(facts) } else { Ok(None) }
    });
    let (wait_times, waits, clocks) = swept.expect("the scope has ended")?;
    let ideal_ns = facts.selected.iter().map(|&track| clocks[track as usize].ideal_ns).max();
    (facts.ideal_ns, facts.wait_times) = (ideal_ns.unwrap_or(0), wait_times);
    let path = CriticalPath::walk(facts, &waits, &clocks, slices, steps)?;
    Ok(Found { waits, path, iterations: iterations? })
}
