//! Samples of threads that sleep. A signal would wake them, so a thread of ours asks the kernel where
//! they are, and unwinds a copy of their stacks. Only threads with calls or regions are watched: an
//! idle pool's sleep is not the program's time.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankscope_guest::frame::Registers;
use rankscope_guest::memory::Copied;
use rankscope_guest::os::{self, background, clock};
use rankscope_guest::unwind::Stopped;
use rankscope_job::processors::scheduled;
use rankscope_rawlog::definition::Note;
use rankscope_rawlog::sample::{Sample, WITHOUT_STREAM};
use rustc_hash::FxHashMap;

use super::path::PathFinder;
use super::threads::{self, SampledThread, random_below};
use super::{period_ns, queue};
use crate::numbers;
use crate::tracer::Tracer;

const SHORTEST_PERIOD_NS: u64 = 2_000_000;
/// A look takes the processor from a rank, so they are this much rarer while none is found asleep.
const CALM: u64 = 4;
const LONGEST_PERIOD_NS: u64 = 200_000_000;
/// The looks at one sleep are logged together, until they stand for this long.
const LOGGED_AFTER_US: u64 = 100_000;
/// Time that the hypervisor takes looks like sleep that no look has found, and must not pile up.
const MOST_UNCHARGED_NS: u64 = 100_000_000;
const REFUSED: &str =
    "time asleep was not sampled: the kernel refused the tracer a table of descriptors of its own";

#[derive(Default)]
struct Watched {
    wall_ns: u64,
    cpu_ns: u64,
    /// The part of the time without a processor or the wish for one that samples stand for.
    charged_ns: u64,
    /// With the time that has not been logged yet.
    sleep: Option<Sample>,
}

#[derive(Default)]
struct Watcher {
    paths: PathFinder,
    memory: Copied,
}

pub fn watch() {
    if !os::use_own_descriptors() {
        return numbers::define_later(Note { text: REFUSED.to_owned() });
    }
    let (mut watcher, mut watched) = (Watcher::default(), FxHashMap::default());
    let mut is_calm = false;
    while let Some(tracer) = Tracer::recording() {
        let period_ns = period_ns(tracer) * if is_calm { CALM } else { 1 };
        let period_ns = period_ns.clamp(SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
        if !background::rest(Duration::from_nanos(period_ns / 2 + random_below(period_ns))) {
            return;
        }
        let mut before = std::mem::take(&mut watched);
        for thread in threads::all() {
            if thread.number.load(Relaxed) < WITHOUT_STREAM && !tracer.is_paused() {
                let mut state = before.remove(&thread.id).unwrap_or_else(|| Watched::new(&thread));
                watcher.look(&thread, &mut state);
                watched.insert(thread.id, state);
            }
        }
        before.values_mut().for_each(Watched::log_sleep);
        is_calm = watched.values().all(|state: &Watched| state.sleep.is_none());
    }
}

fn task_file(thread: &SampledThread, name: &str) -> PathBuf {
    format!("/proc/self/task/{}/{name}", thread.id).into()
}

/// `None` while it runs or is ready to.
fn whereabouts(thread: &SampledThread) -> Option<Stopped> {
    let text = fs::read_to_string(task_file(thread, "syscall")).ok()?;
    let mut words = text.split_ascii_whitespace().rev();
    let mut word = || usize::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    Some(Stopped { registers: Registers { pc: word()?, sp: word()?, fp: 0 }, link: 0 })
}

impl Watched {
    fn new(thread: &SampledThread) -> Self {
        let [wall_ns, cpu_ns] = [libc::CLOCK_MONOTONIC, thread.clock].map(clock::nanoseconds);
        let state = Self { wall_ns, cpu_ns, ..Self::default() };
        Self { charged_ns: state.blocked_ns(thread), ..state }
    }

    /// Up to the last look, and from any origin.
    fn blocked_ns(&self, thread: &SampledThread) -> u64 {
        let [_, ready_ns] = scheduled(&task_file(thread, "schedstat")).unwrap_or_default();
        self.wall_ns.saturating_sub(self.cpu_ns).saturating_sub(ready_ns)
    }

    fn log_sleep(&mut self) {
        if let Some(sleep) = self.sleep.as_mut().filter(|sleep| sleep.microseconds > 0) {
            queue::push(*sleep);
            sleep.microseconds = 0;
        }
    }
}

impl Watcher {
    fn look(&mut self, thread: &SampledThread, state: &mut Watched) -> Option<()> {
        let [wall_ns, cpu_ns] = [libc::CLOCK_MONOTONIC, thread.clock].map(clock::nanoseconds);
        let elapsed_ns = wall_ns - std::mem::replace(&mut state.wall_ns, wall_ns);
        let ran_ns = cpu_ns.wrapping_sub(std::mem::replace(&mut state.cpu_ns, cpu_ns));
        let ticks = clock::ticks();
        if let Some(sleep) = state.sleep.as_mut().filter(|_| ran_ns == 0) {
            (sleep.ticks, sleep.microseconds) = (ticks, sleep.microseconds + elapsed_ns / 1000);
            state.charged_ns += elapsed_ns;
            return (sleep.microseconds >= LOGGED_AFTER_US).then(|| state.log_sleep());
        }
        state.log_sleep();
        state.sleep = None;
        (ran_ns < elapsed_ns - elapsed_ns / 64).then_some(())?;
        let stopped = whereabouts(thread)?;
        self.memory.forget();
        self.paths.read(thread.posix_thread, stopped, &mut self.memory).then_some(())?;
        let blocked_ns = state.blocked_ns(thread);
        // If it has run meanwhile, the copy may be of two different stacks.
        (clock::nanoseconds(thread.clock) == cpu_ns).then_some(())?;
        // Looks come sooner when the thread leaves its processor, so the kernel's sum is the limit.
        let uncharged_ns =
            blocked_ns.saturating_sub(state.charged_ns).min(MOST_UNCHARGED_NS + elapsed_ns);
        let ns = uncharged_ns.min(elapsed_ns);
        state.charged_ns = state.charged_ns.max(blocked_ns - (uncharged_ns - ns));
        let (thread, path) = (thread.number.load(Relaxed), self.paths.number());
        state.sleep =
            Some(Sample { ticks, thread, path, is_blocked: true, microseconds: ns / 1000 });
        state.log_sleep();
        Some(())
    }
}
