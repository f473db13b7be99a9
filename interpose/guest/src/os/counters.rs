//! What a thread's computation cost. Each reading takes system calls, so they are on request only.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use libc::{SYS_perf_event_open, SYS_read, syscall};

use super::{clock, out_of_the_way};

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
        let hardware = open_event(INSTRUCTIONS, -1)
            .and_then(|leader| open_event(CYCLES, leader.descriptor).map(|member| (leader, member)))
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

/// The program may have closed the descriptor and be using its number, so each use checks the ID.
/// Plain system calls are no cancellation points.
struct Event {
    descriptor: c_int,
    id: Option<u64>,
}

impl Event {
    fn current_id(descriptor: c_int) -> Option<u64> {
        const PERF_EVENT_IOC_ID: libc::c_ulong = 0x8008_2407;
        let mut id = 0;
        // SAFETY: the request writes one word, and any other kind of file rejects it.
        (unsafe { libc::ioctl(descriptor, PERF_EVENT_IOC_ID, &raw mut id) } == 0).then_some(id)
    }

    fn is_ours(&self) -> bool {
        self.id.is_some() && Self::current_id(self.descriptor) == self.id
    }

    fn read(&self, bytes: &mut [u8]) -> bool {
        let (start, length) = (bytes.as_mut_ptr(), bytes.len() as i64);
        // SAFETY: the pointer and the length describe `bytes`.
        self.is_ours() && unsafe { syscall(SYS_read, self.descriptor, start, length) } == length
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.is_ours() {
            // SAFETY: the descriptor is this event's.
            unsafe { libc::close(self.descriptor) };
        }
    }
}

/// Counts a hardware event of this thread in user space.
fn open_event(event: u64, leader: c_int) -> io::Result<Event> {
    const SIZE: u64 = 64;
    const READ_AS_GROUP: u64 = 1 << 3;
    // A pinned group counts all the time or fails to read, so it never gives a part as the whole.
    const PINNED: u64 = 1 << 2;
    const USER_SPACE_ONLY: u64 = 1 << 5 | 1 << 6;
    const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
    let flags = USER_SPACE_ONLY | if leader < 0 { PINNED } else { 0 };
    // The first version of `perf_event_attr`: type and size, config, period, sample type, read format, flags.
    let attributes: [u64; 8] = [SIZE << 32, event, 0, 0, READ_AS_GROUP, flags, 0, 0];
    // SAFETY: the attributes have the size that they state, and the new descriptor is ours alone.
    unsafe {
        match syscall(SYS_perf_event_open, attributes.as_ptr(), 0, -1, leader, CLOSE_ON_EXEC) {
            ..0 => Err(io::Error::last_os_error()),
            low => {
                let descriptor = out_of_the_way(OwnedFd::from_raw_fd(low as c_int)).into_raw_fd();
                Ok(Event { descriptor, id: Event::current_id(descriptor) })
            }
        }
    }
}
