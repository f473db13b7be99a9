//! What a thread's computation cost. Each reading takes system calls, so they are on request only.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd};

use super::clock;

/// CPU nanoseconds, context switches, instructions and cycles.
type Reading = [Option<u64>; 4];

pub struct Counters {
    /// The leader of a group of two, and its member.
    hardware: Option<(File, File)>,
    start: Reading,
    after_empty_poll: bool,
}

impl Counters {
    pub fn open(note: impl FnOnce(&str)) -> Self {
        const CYCLES: u64 = 0;
        const INSTRUCTIONS: u64 = 1;
        let hardware = open_event(INSTRUCTIONS, -1)
            .and_then(|leader| open_event(CYCLES, leader.as_raw_fd()).map(|member| (leader, member)))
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
        let counted = self
            .hardware
            .as_ref()
            .is_some_and(|(leader, _)| { leader }.read_exact(&mut group).is_ok());
        let hardware = |at: usize| {
            group[at..].first_chunk().filter(|_| counted).map(|&bytes| u64::from_ne_bytes(bytes))
        };
        [
            Some(clock::nanoseconds(libc::CLOCK_THREAD_CPUTIME_ID)),
            context_switches(),
            hardware(8),
            hardware(16),
        ]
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

/// Counts a hardware event of this thread in user space.
fn open_event(event: u64, leader: i32) -> io::Result<File> {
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
        match libc::syscall(
            libc::SYS_perf_event_open,
            attributes.as_ptr(),
            0,
            -1,
            leader,
            CLOSE_ON_EXEC,
        ) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor as i32)),
        }
    }
}
