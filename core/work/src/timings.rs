//! With `RANKSCOPE_TIMINGS=1`, says how much processor time each step took, and how much of that no
//! number of cores could have shared.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_job::launcher;
use rustix::time::{ClockId, clock_gettime};

/// The readings at the last line.
static PROCESS_NS: AtomicU64 = AtomicU64::new(0);
static MAIN_NS: AtomicU64 = AtomicU64::new(0);

fn read(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn thread_ns() -> u64 {
    read(ClockId::ThreadCPUTime)
}

/// It sleeps while the cores share work, so its time is the serial part.
fn main_thread_ns() -> Option<u64> {
    std::fs::read_to_string("/proc/self/schedstat").ok()?.split(' ').next()?.parse().ok()
}

/// For all since the last line.
pub fn print(phase: &str, tasks: usize, skimming_ns: u64) {
    if std::env::var_os("RANKSCOPE_TIMINGS").is_some_and(|value| value == "1")
        && launcher::rank().unwrap_or(0) == 0
    {
        let since =
            |last: &AtomicU64, now: u64| now.saturating_sub(last.swap(now, Relaxed)) as f64 / 1e9;
        let all = since(&PROCESS_NS, read(ClockId::ProcessCPUTime));
        let (serial, skimming) =
            (since(&MAIN_NS, main_thread_ns().unwrap_or(0)), skimming_ns as f64 / 1e9);
        eprintln!(
            "timing: {phase:<12} {all:8.3} s {serial:7.3} s serial {tasks:5} tasks {skimming:7.3} s skimming"
        );
    }
}
