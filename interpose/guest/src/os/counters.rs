//! What a thread's computation cost. Each reading takes system calls, so they are on request only.
#![allow(unsafe_code)]

use std::io;

use super::clock;
use super::perf_event::{Event, Kind};

/// CPU nanoseconds, context switches, instructions and cycles.
type Reading = [Option<u64>; 4];

pub struct Counters {
    /// The leader of a group of two, and its member.
    hardware: Option<(Event, Event)>,
    start: Reading,
    after_empty_poll: bool,
}

impl Counters {
    pub fn open(note: impl FnOnce(&str)) -> Self {
        const CYCLES: u64 = 0;
        const INSTRUCTIONS: u64 = 1;
        // A pinned group counts all the time or fails to read, so it never gives a part as the whole.
        const PINNED: u64 = 1 << 2;
        let hardware = Event::open(Kind::Hardware(INSTRUCTIONS), 0, 0, PINNED, None)
            .and_then(|leader| {
                let member = Event::open(Kind::Hardware(CYCLES), 0, 0, 0, Some(&leader))?;
                Ok((leader, member))
            })
            .inspect_err(|cause| {
                note(match cause.kind() {
                    io::ErrorKind::PermissionDenied => "instructions and cycles were not recorded: they need kernel.perf_event_paranoid at 2 or less",
                    _ => "instructions and cycles were not recorded: the kernel offers no hardware counters here",
                });
            });
        Self { hardware: hardware.ok(), start: [None; 4], after_empty_poll: false }
    }

    pub fn start(&mut self, after_empty_poll: bool) {
        (self.start, self.after_empty_poll) = (self.read(), after_empty_poll);
    }

    /// What was spent since the start. A short gap after an empty poll is waiting, not
    /// computation, and a record of it would keep the polls from folding.
    pub fn stop(&mut self) -> Option<Reading> {
        const SHORT_GAP_NS: u64 = 50_000;
        let (start, now) = (std::mem::take(&mut self.start), self.read());
        let spent: Reading = std::array::from_fn(|at| now[at]?.checked_sub(start[at]?));
        spent[0].filter(|&cpu_ns| !self.after_empty_poll || cpu_ns > SHORT_GAP_NS).map(|_| spent)
    }

    fn read(&self) -> Reading {
        let mut group = [0; 24];
        let counted = self.hardware.as_ref().is_some_and(|(leader, _)| leader.read(&mut group));
        let hardware = |at: usize| {
            group[at..].first_chunk().filter(|_| counted).map(|&bytes| u64::from_ne_bytes(bytes))
        };
        let cpu_ns = clock::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID);
        [Some(cpu_ns), context_switches(), hardware(8), hardware(16)]
    }
}

fn context_switches() -> Option<u64> {
    // SAFETY: `rusage` is plain integers, and the call only fills it in.
    unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0)
            .then_some((usage.ru_nvcsw + usage.ru_nivcsw) as u64)
    }
}
