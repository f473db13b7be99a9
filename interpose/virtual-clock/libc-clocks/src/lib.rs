//! Stands in front of the C library's clocks and sleeps under `simulate`. It is a library of its
//! own so that a recorded program keeps the real ones. The preloaded library says what time it is.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use libc::{TIMER_ABSTIME, clockid_t, fd_set, nfds_t, pollfd, time_t, timespec, timeval};
use rankscope_job::conductor::{Clocks, SetClocks};

const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;

static CLOCKS: OnceLock<&Clocks> = OnceLock::new();

/// The address of the function that ours hides.
macro_rules! hidden {
    ($name:ident) => {{
        static ADDRESS: AtomicUsize = AtomicUsize::new(0);
        if ADDRESS.load(Relaxed) == 0 {
            let name = concat!(stringify!($name), "\0");
            ADDRESS.store(next_symbol(name), Relaxed);
        }
        ADDRESS.load(Relaxed)
    }};
}

fn next_symbol(name_and_nul: &str) -> usize {
    // SAFETY: the name ends in a NUL.
    unsafe { libc::dlsym(libc::RTLD_NEXT, name_and_nul.as_ptr().cast()) as usize }
}

/// Exports each function. Its body gets the hidden one under the name between the bars.
macro_rules! in_front_of {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = |$real:ident| $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            type Own = unsafe extern "C-unwind" fn($($type),*) -> $result;
            // SAFETY: the C library has the function, with this type, and asks the same of pointers.
            unsafe {
                let $real = std::mem::transmute::<usize, Own>(hidden!($name));
                $body
            }
        }
    )*};
}

#[unsafe(no_mangle)]
extern "C" fn rankscope_set_clocks(clocks: &'static Clocks) -> usize {
    let _ = CLOCKS.set(clocks);
    hidden!(clock_gettime)
}
const _: SetClocks = rankscope_set_clocks;

fn virtual_ns(clock: clockid_t) -> Option<u64> {
    Some((CLOCKS.get()?.read)(clock)).filter(|&ns| ns != 0)
}

fn count_sleep(ns: u64) {
    CLOCKS.get().inspect(|clocks| (clocks.sleep)(ns));
}

fn count_if_expired(ready: c_int, timeout_ns: u64) -> c_int {
    if ready == 0 && timeout_ns > 0 {
        count_sleep(timeout_ns);
    }
    ready
}

fn to_ns(time: &timespec) -> u64 {
    (time.tv_sec.max(0) as u64).saturating_mul(SECOND).saturating_add(time.tv_nsec.max(0) as u64)
}

fn from_ns(ns: u64) -> timespec {
    timespec { tv_sec: (ns / SECOND) as time_t, tv_nsec: (ns % SECOND) as _ }
}

in_front_of! {
    fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int = |real| {
        let Some((ns, time)) = virtual_ns(clock).zip(time.as_mut()) else { return real(clock, time) };
        *time = from_ns(ns);
        0
    }

    fn gettimeofday(time: *mut timeval, zone: *mut c_void) -> c_int = |real| {
        let Some((ns, time)) = virtual_ns(libc::CLOCK_REALTIME).zip(time.as_mut()) else { return real(time, zone) };
        let code = if zone.is_null() { 0 } else { real(time, zone) };
        *time = timeval { tv_sec: (ns / SECOND) as time_t, tv_usec: (ns % SECOND / 1000) as _ };
        code
    }

    fn time(copy: *mut time_t) -> time_t = |real| {
        let Some(now) = virtual_ns(libc::CLOCK_REALTIME).map(from_ns) else { return real(copy) };
        copy.as_mut().into_iter().for_each(|copy| *copy = now.tv_sec);
        now.tv_sec
    }

    fn sleep(seconds: c_uint) -> c_uint = |real| {
        count_sleep(u64::from(seconds) * SECOND);
        real(seconds)
    }

    fn usleep(microseconds: c_uint) -> c_int = |real| {
        count_sleep(u64::from(microseconds) * 1000);
        real(microseconds)
    }

    fn nanosleep(length: *const timespec, rest: *mut timespec) -> c_int = |real| {
        count_sleep(length.as_ref().map_or(0, to_ns));
        real(length, rest)
    }

    fn poll(files: *mut pollfd, count: nfds_t, timeout_ms: c_int) -> c_int = |real| {
        count_if_expired(real(files, count, timeout_ms), timeout_ms.max(0) as u64 * MILLISECOND)
    }

    fn epoll_wait(set: c_int, events: *mut c_void, most: c_int, timeout_ms: c_int) -> c_int = |real| {
        count_if_expired(real(set, events, most, timeout_ms), timeout_ms.max(0) as u64 * MILLISECOND)
    }

    fn select(count: c_int, readers: *mut fd_set, writers: *mut fd_set, failed: *mut fd_set, timeout: *mut timeval) -> c_int = |real| {
        let ns = timeout.as_ref().map_or(0, |time| to_ns(&timespec { tv_sec: time.tv_sec, tv_nsec: time.tv_usec.saturating_mul(1000) }));
        count_if_expired(real(count, readers, writers, failed, timeout), ns)
    }

    fn clock_nanosleep(clock: clockid_t, flags: c_int, time: *const timespec, rest: *mut timespec) -> c_int = |real| {
        let ns = time.as_ref().map_or(0, to_ns);
        if flags & TIMER_ABSTIME == 0 {
            count_sleep(ns);
        } else if let Some(now) = virtual_ns(clock) {
            // The program worked the deadline out from the virtual clock.
            count_sleep(ns.saturating_sub(now));
            return real(clock, 0, &from_ns(ns.saturating_sub(now)), std::ptr::null_mut());
        }
        real(clock, flags, time, rest)
    }
}
