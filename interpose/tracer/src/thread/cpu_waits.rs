//! Finds when a thread was ready to run but had no processor.
//!
//! The kernel only adds that time up. So the thread looks at the sum after the first record past a
//! deadline. A long wait takes it past the deadline, and is found by the very next record.

use rankscope_guest::os::{clock, shielded};
use rankscope_job::processors::waited_ns;
use rankscope_rawlog::event::Marker;

use crate::survey;
use crate::tracer::Tracer;

/// A look costs a system call. They come seldom while the thread has its processor.
const SHORTEST_PERIOD_NS: u64 = 250_000;
const LONGEST_PERIOD_NS: u64 = 4_000_000;
/// A thread that only polls looks ever less often, so that a hang does not fill the disk.
const POLLING_PERIOD_NS: u64 = 100_000_000;
/// For less time off its processor, the thread does not ask the kernel why.
const LEAST_NS: u64 = 20_000;

#[derive(Clone, Copy)]
struct Look {
    ticks: u64,
    wall_ns: u64,
    cpu_ns: u64,
}

impl Look {
    fn at(ticks: u64) -> Self {
        let wall_ns = clock::nanoseconds(libc::CLOCK_MONOTONIC);
        Self { ticks, wall_ns, cpu_ns: clock::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID) }
    }
}

pub struct CpuWaits {
    /// In ticks; never, if the kernel keeps no account.
    pub due: u64,
    first: Look,
    last: Look,
    period_ns: u64,
    /// The part of the kernel's sum that has been dealt with.
    known_ns: u64,
}

impl CpuWaits {
    pub fn of_this_thread() -> Self {
        let (known_ns, first) = (waited_ns(), Look::at(clock::ticks()));
        let due = known_ns.map_or(u64::MAX, |_| 0);
        let known_ns = known_ns.unwrap_or(0);
        Self { due, first, last: first, period_ns: SHORTEST_PERIOD_NS, known_ns }
    }

    /// The thread's last two records have these ticks, and it has only polled for `polling` ticks.
    pub fn look(&mut self, tracer: &Tracer, records: [u64; 2], polling: u64) -> Option<Marker> {
        let now = Look::at(records[1]);
        let last = std::mem::replace(&mut self.last, now);
        let elapsed_ns = now.wall_ns.saturating_sub(last.wall_ns);
        let off_ns = elapsed_ns.saturating_sub(now.cpu_ns.saturating_sub(last.cpu_ns));
        let ns = if off_ns < LEAST_NS { 0 } else { shielded(|| self.waited_of(tracer, off_ns)) };

        let period_ns = match ns > elapsed_ns / 10 {
            true => self.period_ns / 4,
            false => self.period_ns + self.period_ns / 32,
        };
        self.period_ns = period_ns.clamp(SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
        // In integers, since the program may trap on an inexact result.
        let age_ticks = u128::from(now.ticks.saturating_sub(self.first.ticks));
        let age_ns = u128::from(now.wall_ns.saturating_sub(self.first.wall_ns).max(1));
        let in_ticks = |ns| (u128::from(ns) * age_ticks / age_ns) as u64;
        let period = (polling / 16).min(in_ticks(POLLING_PERIOD_NS)).max(in_ticks(self.period_ns));
        self.due = now.ticks.saturating_add(period);

        let [ticks, last_ticks] = [last.ticks, records[0]].map(|at| now.ticks.saturating_sub(at));
        (ns >= LEAST_NS).then_some(Marker::CpuWait { ns, ticks, last_ticks })
    }

    /// The rest of `off_ns` went into sleep, interrupts or another virtual machine.
    fn waited_of(&mut self, tracer: &Tracer, off_ns: u64) -> u64 {
        let sum_ns = waited_ns().unwrap_or(self.known_ns);
        let now_ns = clock::nanoseconds(libc::CLOCK_MONOTONIC);
        let new_ns = sum_ns.saturating_sub(self.known_ns);
        let ns = new_ns.min(off_ns);
        // The look itself is a chance to lose the processor, and that wait belongs to the next one.
        self.known_ns = sum_ns - (new_ns - ns).min(now_ns.saturating_sub(self.last.wall_ns));
        survey::log_if_due(tracer, now_ns);
        ns
    }
}
