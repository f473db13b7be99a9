//! Whether the detector runs, and its way to the tracer.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rankscope_detector_interface::{Finding, Reporter, Touched};

static REPORTER: OnceLock<&Reporter> = OnceLock::new();
static RUNNING: AtomicBool = AtomicBool::new(false);

/// A panic stops the detector, so poisoned data is never relied on.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn start(reporter: &'static Reporter) {
    REPORTER.get_or_init(|| reporter);
    RUNNING.store(true, Relaxed);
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

pub fn touched(touched: &Touched) {
    // SAFETY: its spans are a slice.
    REPORTER.get().inspect(|reporter| unsafe { (reporter.touched)(touched) });
}

/// The tracer keeps each text once.
pub fn warn(text: &CStr) {
    // SAFETY: the text ends in a null byte.
    REPORTER.get().inspect(|reporter| unsafe { (reporter.warn)(text.as_ptr()) });
}

/// Returns whether it was running.
pub fn stop_silently() -> bool {
    RUNNING.swap(false, Relaxed)
}

/// Going on with a gap in the order would give false alarms.
pub fn stop(reason: &CStr) {
    if stop_silently() {
        warn(reason);
    }
}
