//! The cycle counter where the kernel trusts it, and otherwise the monotonic clock.
#![allow(unsafe_code)]

use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};

use rankscope_rawlog::definition::Anchor;

use crate::processor::{CYCLE_CLOCK, cycles};

static CYCLE_COUNTER: AtomicBool = AtomicBool::new(false);

static READ: AtomicPtr<()> = AtomicPtr::new(libc::clock_gettime as *mut ());

/// Call once, before any reading. Returns whether ticks are cycles.
pub fn choose(may_count_cycles: bool) -> bool {
    let source =
        fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    let trusted = may_count_cycles && source.is_ok_and(|source| source.trim() == CYCLE_CLOCK);
    CYCLE_COUNTER.store(trusted, Relaxed);
    trusted
}

#[inline(always)]
pub fn ticks() -> u64 {
    if CYCLE_COUNTER.load(Relaxed) { cycles() } else { nanoseconds(libc::CLOCK_MONOTONIC) }
}

#[inline(never)]
pub fn nanoseconds(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    type Read = unsafe extern "C" fn(libc::clockid_t, *mut libc::timespec) -> i32;
    // SAFETY: this is a `clock_gettime`, and `time` is writable.
    unsafe { std::mem::transmute::<*mut (), Read>(READ.load(Relaxed))(clock, &mut time) };
    (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
}

/// Keeps the tracer on the real clocks when the program's are virtual.
///
/// # Safety
/// This must be the address of a `clock_gettime`.
pub unsafe fn read_through(function: usize) {
    READ.store(function as *mut (), Relaxed);
}

/// Its processor time, which other threads can read too.
pub fn of_this_thread() -> libc::clockid_t {
    let mut clock = libc::CLOCK_THREAD_CPUTIME_ID;
    // SAFETY: the thread exists, and `clock` is writable.
    unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock) };
    clock
}

/// The ticks at a reading of `clock`, from the least disturbed of a few tries.
pub fn paired_with(clock: impl Fn() -> u64) -> (u64, u64) {
    let tries = [(); 5].map(|()| (ticks(), clock(), ticks()));
    let spread = |(before, _, after): &(u64, u64, u64)| after.wrapping_sub(*before);
    let (before, ns, after) = tries.into_iter().min_by_key(spread).unwrap_or_default();
    (before.midpoint(after), ns)
}

pub fn anchor() -> Anchor {
    let (ticks, monotonic_ns) = paired_with(|| nanoseconds(libc::CLOCK_MONOTONIC));
    Anchor { ticks, monotonic_ns }
}

/// An anchor, and the wall clock at its ticks.
pub fn wall_anchor() -> (Anchor, u64) {
    let (before, (ticks, unix_ns), after) =
        (anchor(), paired_with(|| nanoseconds(libc::CLOCK_REALTIME)), anchor());
    let elapsed = u128::from(after.monotonic_ns.saturating_sub(before.monotonic_ns));
    let share = elapsed * u128::from(ticks.saturating_sub(before.ticks))
        / u128::from(after.ticks.saturating_sub(before.ticks).max(1));
    (before, unix_ns.saturating_sub(share as u64))
}

pub fn cost_in_ticks() -> u64 {
    const READINGS: u64 = 64;
    let batch = || {
        let start = ticks();
        (0..READINGS).fold(start, |_, _| std::hint::black_box(ticks())).saturating_sub(start)
            / READINGS
    };
    (0..5).map(|_| batch()).min().unwrap_or(0)
}
