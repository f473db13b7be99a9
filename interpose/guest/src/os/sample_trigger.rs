//! Sends a thread the [sample signal](super::sample_signal) as it uses processor time, and never
//! while it sleeps, so that no system call ends with `EINTR`.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::mem;

use super::perf_event::{self, Event};
use super::sample_signal::SIGNAL;
use crate::processor::FIRST_LINUX_WITH_GENTLE_TIMERS;

/// The kernel's version, if its timers can interrupt a sleep that has just begun.
pub fn rough_kernel() -> Option<String> {
    // SAFETY: `utsname` is plain bytes, which the call fills with C strings.
    let release = unsafe {
        let mut about: libc::utsname = mem::zeroed();
        libc::uname(&mut about);
        CStr::from_ptr(about.release.as_ptr()).to_string_lossy().into_owned()
    };
    let mut numbers = release.split(|letter: char| !letter.is_ascii_digit());
    let version = [(); 2].map(|()| numbers.next().and_then(|text| text.parse().ok()).unwrap_or(0));
    (version < FIRST_LINUX_WITH_GENTLE_TIMERS).then(|| format!("{}.{}", version[0], version[1]))
}

/// The kernel looks at its CPU timers only this often.
pub fn tick_ns() -> u64 {
    let mut time = timespec(0);
    // SAFETY: `time` is writable.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_nsec as u64
}

fn timespec(ns: u64) -> libc::timespec {
    libc::timespec { tv_sec: (ns / 1_000_000_000) as _, tv_nsec: (ns % 1_000_000_000) as _ }
}

/// Neither survives `fork` or `exec`.
pub enum Trigger {
    Timer(Timer),
    /// It is quicker than the tick, but sees no time in the kernel.
    Event(Event),
}

pub struct Timer {
    id: c_int,
    period_ns: u64,
}

impl Trigger {
    pub fn timer(thread: libc::pid_t, clock: libc::clockid_t, period_ns: u64) -> Option<Self> {
        let mut id: c_int = 0;
        // SAFETY: `sigevent` is plain integers, and `id` is writable.
        let code = unsafe {
            let mut event: libc::sigevent = mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, SIGNAL);
            event.sigev_notify_thread_id = thread;
            libc::syscall(libc::SYS_timer_create, clock, &event, &mut id)
        };
        (code == 0).then(|| Self::Timer(Timer { id, period_ns }))
    }

    pub fn event(thread: libc::pid_t, period_ns: u64) -> Option<Self> {
        const TASK_CLOCK: u64 = 1;
        const REMOVE_ON_EXEC: u64 = 1 << 36;
        const F_SETSIG: c_int = 10;
        const F_SETOWN_EX: c_int = 15;
        const F_OWNER_TID: c_int = 0;
        let kind = perf_event::Kind::Software(TASK_CLOCK);
        let event = Event::open(kind, thread, period_ns, REMOVE_ON_EXEC, None).ok()?;
        let descriptor = event.descriptor();
        // SAFETY: the descriptor is the event's, and an owner is a kind and an ID.
        let is_set = unsafe {
            libc::fcntl(descriptor, F_SETOWN_EX, &[F_OWNER_TID, thread]) == 0
                && libc::fcntl(descriptor, F_SETSIG, SIGNAL) == 0
                && libc::fcntl(descriptor, libc::F_SETFL, libc::O_ASYNC) == 0
        };
        is_set.then_some(Self::Event(event))
    }

    /// A timer fires once the thread has run for `cpu_ns` more, and at its period from then on. One
    /// that was set to a moment already past would fire at once, even at a sleeping thread.
    pub fn fire_after(&self, cpu_ns: u64) {
        if let Self::Timer(Timer { id, period_ns }) = *self {
            let times =
                libc::itimerspec { it_value: timespec(cpu_ns), it_interval: timespec(period_ns) };
            // SAFETY: the timer is ours, and `times` is readable.
            unsafe { libc::syscall(libc::SYS_timer_settime, id, 0, &times, 0_usize) };
        }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // SAFETY: the timer is ours.
        unsafe { libc::syscall(libc::SYS_timer_delete, self.id) };
    }
}
