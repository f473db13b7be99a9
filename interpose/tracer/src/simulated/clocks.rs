//! The clocks that the program reads, and the thread that reports while it computes.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_REALTIME, CLOCK_TAI};
use rankscope_job::conductor::{Clocks, SET_CLOCKS, SetClocks};

use super::rank::Simulator;
use super::{Inside, OUTERMOST, OWNER, SIMULATOR, this_thread};
use crate::lifecycle;
use crate::linking::routing::find_symbol;
use crate::os::{self, clock};

/// Not the coarse ones, which allocators read while they hold their locks.
const VIRTUAL: [i32; 5] =
    [CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI];
const REPORT_EVERY: Duration = Duration::from_millis(20);

/// What each of those showed at virtual time 0.
static ORIGINS: OnceLock<[u64; 5]> = OnceLock::new();

pub fn start() {
    let Some(simulator) = SIMULATOR.get() else { return };
    ORIGINS.get_or_init(|| {
        VIRTUAL.map(|it| {
            clock::nanoseconds(it).wrapping_sub(clock::ticks()).wrapping_add(simulator.origin_ns)
        })
    });
    if let Some(address) = find_symbol(SET_CLOCKS) {
        // SAFETY: the library that has this symbol asserts its type, and returns `clock_gettime`.
        unsafe {
            clock::read_through(std::mem::transmute::<usize, SetClocks>(address)(&Clocks {
                read,
                sleep,
            }))
        };
    }
    os::background::start("rankscope-clock", || {
        while simulator_reports() && os::background::rest(REPORT_EVERY) {}
    });
}

fn simulator_reports() -> bool {
    SIMULATOR.get().is_some_and(|simulator| simulator.with(|it| it.report()))
}

/// MPI's own threads cannot be told from the program's, so only the one that calls MPI counts.
fn for_program<T>(work: impl FnOnce(&Simulator) -> T) -> Option<T> {
    let is_program =
        OUTERMOST.get() == 0 && OWNER.load(SeqCst) == this_thread() && !lifecycle::is_forked();
    let simulator = SIMULATOR.get().filter(|_| is_program)?;
    let _inside = Inside::enter(usize::MAX);
    Some(os::keeping_errno(|| work(simulator)))
}

extern "C-unwind" fn read(clock: i32) -> u64 {
    let origin_ns =
        ORIGINS.get().zip(VIRTUAL.iter().position(|&it| it == clock)).map(|(all, it)| all[it]);
    origin_ns
        .and_then(|ns| for_program(|it| ns.saturating_add((it.read_clock() * 1e9) as u64)))
        .unwrap_or(0)
}

extern "C-unwind" fn sleep(ns: u64) {
    for_program(|simulator| simulator.with(|it| it.sleep(ns)));
}
