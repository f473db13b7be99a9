//! The program's threads. They are known from their start, since many are older than MPI.
#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};

use rankscope_guest::os::sample_trigger::{self, Trigger};
use rankscope_guest::os::{self, ThreadExit, clock, lock, signal_stack};
use rankscope_guest::processor::thread_words;
use rankscope_job::settings;
use rankscope_rawlog::sample::WITHOUT_STREAM;

use super::path::PathFinder;
use super::period_ns;
use crate::tracer::Tracer;

const SMALL_STACK: &str =
    "a thread was not sampled, since the program gave it an alternate signal stack of under 7 KiB";
const NO_TIMER: &str =
    "a thread was not sampled, since the kernel gave it no timer; see `ulimit -i`";

pub(super) struct SampledThread {
    pub id: libc::pid_t,
    pub clock: libc::clockid_t,
    pub posix_thread: usize,
    /// As samples have it.
    pub number: AtomicU32,
    /// Its place in the registry.
    place: usize,
    pub sampling: Mutex<Sampling>,
}

#[derive(Default)]
pub(super) struct Sampling {
    can_take_signal: bool,
    pub trigger: Option<Trigger>,
    /// By the thread's clock: the last sample, and the next unless it is the first.
    pub last_ns: u64,
    pub due_ns: Option<u64>,
    /// By that clock too. No sample is taken before it.
    pub rest_until_ns: u64,
    pub paths: PathFinder,
}

struct Registry {
    threads: Vec<Option<Arc<SampledThread>>>,
    vacant: BTreeSet<usize>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { threads: Vec::new(), vacant: BTreeSet::new() });
static IS_WANTED: AtomicBool = AtomicBool::new(false);
static ARMED_FOR: OnceLock<&Tracer> = OnceLock::new();
static END: ThreadExit = ThreadExit::new(leave);

fn word() -> *mut *const SampledThread {
    thread_words().wrapping_add(7).cast()
}

/// Valid until the calling thread ends.
pub(super) fn current() -> Option<&'static SampledThread> {
    // SAFETY: the word is null, or points to this thread's entry in the registry.
    unsafe { word().read().as_ref() }
}

fn set_current(thread: Option<&SampledThread>) {
    // SAFETY: writes only this thread's copy of the word.
    unsafe { word().cast::<Option<&SampledThread>>().write(thread) }
}

/// Whether this process may come to be sampled.
pub fn is_wanted() -> bool {
    IS_WANTED.load(Relaxed)
}

/// Call it shielded, when the library is loaded.
pub(crate) fn loaded() {
    IS_WANTED.store(settings::sample_hz().is_ok_and(|hz| hz > 0), Relaxed);
    os::in_forked_children(forked);
    join();
}

/// A rank's child is not traced. Any other may yet become a rank, and has only the forking thread.
extern "C" fn forked() {
    set_current(None);
    os::shielded(|| match REGISTRY.try_lock() {
        Ok(mut registry) if Tracer::installed().is_none() => {
            *registry = Registry { threads: Vec::new(), vacant: BTreeSet::new() };
            drop(registry);
            join();
        }
        _ => IS_WANTED.store(false, Relaxed),
    });
}

/// For the calling thread. Call it shielded.
pub fn join() {
    if !is_wanted() || current().is_some() {
        return;
    }
    END.arm();
    let sampling = Sampling { can_take_signal: signal_stack::provide(), ..Sampling::default() };
    let mut registry = lock(&REGISTRY);
    let place = registry.vacant.pop_first().unwrap_or_else(|| {
        registry.threads.push(None);
        registry.threads.len() - 1
    });
    let thread = Arc::new(SampledThread {
        id: os::thread_id(),
        clock: clock::of_this_thread(),
        posix_thread: os::posix_thread(),
        number: (WITHOUT_STREAM + place as u32).into(),
        place,
        sampling: sampling.into(),
    });
    registry.threads[place] = Some(thread.clone());
    set_current(Some(&thread));
    drop(registry);
    thread.arm();
}

/// The calling thread has got a stream of events. Call it shielded.
pub(crate) fn give_number(number: u32) {
    join();
    current().inspect(|thread| thread.number.store(number, Relaxed));
}

/// What the calling thread's samples have for it, if it has no stream of events.
pub(crate) fn number_without_stream() -> Option<u32> {
    current().map(|thread| WITHOUT_STREAM + thread.place as u32)
}

fn leave() {
    if let Some(thread) = current() {
        set_current(None);
        *lock(&thread.sampling) = Sampling::default();
        let (place, registry) = (thread.place, &mut *lock(&REGISTRY));
        registry.threads[place] = None;
        registry.vacant.insert(place);
    }
    signal_stack::withdraw();
}

/// Runs the program's own change of the calling thread's alternate signal stack.
pub fn changing_signal_stack<T>(new: &libc::stack_t, change: impl FnOnce() -> T) -> T {
    let set = |can_take_signal: fn() -> bool| {
        os::shielded(|| {
            let thread = current()?;
            let mut sampling = lock(&thread.sampling);
            sampling.can_take_signal = can_take_signal();
            sampling.trigger = sampling.trigger.take().filter(|_| sampling.can_take_signal);
            drop(sampling);
            thread.arm()
        })
    };
    if !signal_stack::has_room(new) {
        set(|| false);
    }
    let result = change();
    set(signal_stack::fill_in);
    result
}

pub(super) fn all() -> Vec<Arc<SampledThread>> {
    lock(&REGISTRY).threads.iter().flatten().cloned().collect()
}

pub(super) fn arm_all(tracer: &'static Tracer) {
    ARMED_FOR.get_or_init(|| tracer);
    // Under the lock, so that no thread is ending.
    lock(&REGISTRY).threads.iter().flatten().for_each(|thread| _ = thread.arm());
}

impl SampledThread {
    fn arm(&self) -> Option<()> {
        let tracer = ARMED_FOR.get()?;
        let (mut sampling, period_ns) = (lock(&self.sampling), period_ns(tracer));
        if !sampling.can_take_signal {
            tracer.note(SMALL_STACK);
        } else if sampling.trigger.is_none() {
            sampling.last_ns = clock::nanoseconds(self.clock);
            sampling.due_ns = None;
            sampling.trigger = self.new_trigger(tracer, period_ns);
            // At the first tick that finds it running, so that a short life has its fair chance.
            sampling.trigger.as_ref()?.fire_after(1);
        }
        Some(())
    }

    fn new_trigger(&self, tracer: &Tracer, period_ns: u64) -> Option<Trigger> {
        let tick_ns = sample_trigger::tick_ns();
        if period_ns < tick_ns {
            // Each takes a descriptor, which the program may need.
            let is_spare = (self.place as u64) < os::descriptor_limit() / 16;
            if let Some(event) = is_spare.then(|| Trigger::event(self.id, period_ns)).flatten() {
                return Some(event);
            }
            tracer.note(&format!(
                "only {} samples a second were taken: more need Linux 5.13, kernel.perf_event_paranoid at 2 or less, and a `ulimit -n` of 16 for each thread",
                1_000_000_000 / tick_ns
            ));
        }
        let timer = Trigger::timer(self.id, self.clock, period_ns);
        timer.is_none().then(|| tracer.note(NO_TIMER));
        timer
    }
}

pub(super) fn random_below(bound: u64) -> u64 {
    (clock::ticks().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) % bound.max(1)
}
