//! Whether the detector runs, and its way to the tracer.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rankscope_detector_interface::{ATTACH, Attach, Finding, Reporter, VERSION};

use crate::hooks::mpi::DETECTOR;
use crate::thread;

static REPORTER: OnceLock<&Reporter> = OnceLock::new();
static RUNNING: AtomicBool = AtomicBool::new(false);

/// A panic stops the detector, so poisoned data is never relied on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The first call makes its thread the rank's first.
pub fn start() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the tracer's symbol has this type in every version.
    let attach: Option<Attach> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, ATTACH.as_ptr())) };
    let Some(reporter) = attach.and_then(|attach| attach(VERSION, &DETECTOR)) else {
        // SAFETY: only drops the message of the failed search, which is not the program's.
        unsafe { libc::dlerror() };
        return;
    };
    REPORTER.get_or_init(|| reporter);
    std::panic::set_hook(Box::new(|_| {}));
    RUNNING.store(true, Relaxed);
    thread::begin_first();
    // SAFETY: the handler only stores to memory.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

/// The child may have inherited locks that nobody will release.
extern "C" fn forked() {
    RUNNING.store(false, Relaxed);
    thread::detach();
}

#[inline(always)]
pub fn is_running() -> bool {
    RUNNING.load(Relaxed)
}

/// Stays true after the detector has stopped.
#[inline(always)]
pub fn has_started() -> bool {
    REPORTER.get().is_some()
}

pub fn report(finding: &Finding) {
    REPORTER.get().inspect(|reporter| (reporter.race)(finding));
}

/// The tracer keeps each text once.
pub fn warn(text: &CStr) {
    // SAFETY: the text ends in a null byte.
    REPORTER.get().inspect(|reporter| unsafe { (reporter.warn)(text.as_ptr()) });
}

/// Going on with a gap in the order would give false alarms.
pub fn stop(reason: &CStr) {
    if RUNNING.swap(false, Relaxed) {
        warn(reason);
    }
}
