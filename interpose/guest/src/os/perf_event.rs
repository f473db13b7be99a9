//! One of the kernel's performance events.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::io;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd};

use libc::{SYS_perf_event_open, SYS_read, syscall};

use super::{is_forked, out_of_the_way};

pub(super) enum Kind {
    Hardware(u64),
    Software(u64),
}

/// The program may have closed the descriptor and be using its number, so each use checks the ID.
/// Plain system calls are no cancellation points.
pub struct Event {
    descriptor: c_int,
    id: Option<u64>,
}

impl Event {
    /// Counts in user space, for `thread` or else the calling one, and overflows at each `period`.
    pub(super) fn open(
        kind: Kind,
        thread: libc::pid_t,
        period: u64,
        flags: u64,
        leader: Option<&Self>,
    ) -> io::Result<Self> {
        const SIZE: u64 = 64;
        const READ_AS_GROUP: u64 = 1 << 3;
        const USER_SPACE_ONLY: u64 = 1 << 5 | 1 << 6;
        const CLOSE_ON_EXEC: libc::c_ulong = 1 << 3;
        let (kind, event) = match kind {
            Kind::Hardware(event) => (0, event),
            Kind::Software(event) => (1, event),
        };
        // The first version of `perf_event_attr`: type and size, config, period, sample type, read format, flags.
        let attributes: [u64; 8] =
            [SIZE << 32 | kind, event, period, 0, READ_AS_GROUP, flags | USER_SPACE_ONLY, 0, 0];
        let leader = leader.map_or(-1, Self::descriptor);
        // SAFETY: the attributes have the size that they state, and the new descriptor is ours alone.
        unsafe {
            match syscall(
                SYS_perf_event_open,
                attributes.as_ptr(),
                thread,
                -1,
                leader,
                CLOSE_ON_EXEC,
            ) {
                ..0 => Err(io::Error::last_os_error()),
                low => {
                    let descriptor =
                        out_of_the_way(OwnedFd::from_raw_fd(low as c_int)).into_raw_fd();
                    Ok(Self { descriptor, id: Self::current_id(descriptor) })
                }
            }
        }
    }

    pub(super) fn descriptor(&self) -> c_int {
        self.descriptor
    }

    fn current_id(descriptor: c_int) -> Option<u64> {
        const PERF_EVENT_IOC_ID: libc::c_ulong = 0x8008_2407;
        let mut id = 0;
        // SAFETY: the request writes one word, and any other kind of file rejects it.
        (unsafe { libc::ioctl(descriptor, PERF_EVENT_IOC_ID, &raw mut id) } == 0).then_some(id)
    }

    fn is_ours(&self) -> bool {
        self.id.is_some() && Self::current_id(self.descriptor) == self.id
    }

    pub(super) fn read(&self, bytes: &mut [u8]) -> bool {
        let (start, length) = (bytes.as_mut_ptr(), bytes.len() as i64);
        // SAFETY: the pointer and the length describe `bytes`.
        self.is_ours() && unsafe { syscall(SYS_read, self.descriptor, start, length) } == length
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if self.is_ours() {
            const PERF_EVENT_IOC_DISABLE: libc::c_ulong = 0x2401;
            // SAFETY: the descriptor is this event's.
            unsafe {
                // A forked child's copy of the descriptor would keep it going.
                (!is_forked()).then(|| libc::ioctl(self.descriptor, PERF_EVENT_IOC_DISABLE, 0));
                libc::close(self.descriptor);
            }
        }
    }
}
