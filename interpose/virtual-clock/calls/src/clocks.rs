//! The clocks that the program reads, and the thread that reports while it computes.
#![allow(unsafe_code)]

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use libc::{CLOCK_BOOTTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_REALTIME, CLOCK_TAI};
use rankscope_guest::elf::find_symbol;
use rankscope_guest::os::{self, background, clock};
use rankscope_job::conductor::{Clocks, SET_CLOCKS, SetClocks};

use crate::rank::Rank;
use crate::simulator::{SIMULATOR, Simulator};
use crate::threads::{Inside, OUTERMOST, OWNER, this_thread};

/// Not the coarse ones, which allocators read while they hold their locks.
const VIRTUAL: [i32; 5] =
    [CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME, CLOCK_TAI];
const REPORT_EVERY: Duration = Duration::from_millis(20);

/// What each of those showed at virtual time 0.
static ORIGINS: OnceLock<[u64; 5]> = OnceLock::new();

pub fn start(simulator: &Simulator) {
    let ahead_ns = |id| clock::nanoseconds(id).wrapping_sub(clock::ticks());
    ORIGINS.get_or_init(|| VIRTUAL.map(|id| ahead_ns(id).wrapping_add(simulator.origin_ns)));
    if let Some(address) = find_symbol(SET_CLOCKS) {
        // SAFETY: the library that has this symbol asserts its type, and returns `clock_gettime`.
        unsafe {
            let set_clocks = std::mem::transmute::<usize, SetClocks>(address);
            clock::read_through(set_clocks(&Clocks { read, sleep }));
        }
    }
    background::start("rankscope-clock", || {
        while SIMULATOR.wait().with(Rank::report) && background::rest(REPORT_EVERY) {}
    });
}

/// MPI's own threads cannot be told from the program's, so only the one that calls MPI counts.
fn for_program<T>(work: impl FnOnce(&Simulator) -> T) -> Option<T> {
    let is_program =
        OUTERMOST.get() == 0 && OWNER.load(SeqCst) == this_thread() && !os::is_forked();
    let simulator = SIMULATOR.get().filter(|_| is_program)?;
    let _inside = Inside::enter(usize::MAX);
    Some(os::keeping_errno(|| work(simulator)))
}

extern "C-unwind" fn read(clock: i32) -> u64 {
    let index = VIRTUAL.iter().position(|&id| id == clock);
    let Some((origins, index)) = ORIGINS.get().zip(index) else { return 0 };
    let now_s = for_program(Simulator::read_clock);
    now_s.map_or(0, |now_s| origins[index].saturating_add((now_s * 1e9) as u64))
}

extern "C-unwind" fn sleep(ns: u64) {
    for_program(|simulator| simulator.with(|rank| rank.sleep(ns)));
}
