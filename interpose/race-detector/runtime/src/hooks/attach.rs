//! Starts the detector if the tracer is there.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_detector_interface::{ATTACH, Attach, VERSION};

use crate::{detector, mpi, os, thread};

#[unsafe(no_mangle)]
extern "C" fn __tsan_init() {
    os::keeping_errno(attach);
}

/// The first call makes its thread the rank's first.
pub fn attach() {
    static TRIED: AtomicBool = AtomicBool::new(false);
    if TRIED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: the tracer's symbol has this type in every version.
    let attach: Option<Attach> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, ATTACH.as_ptr())) };
    let Some(reporter) = attach.and_then(|attach| attach(VERSION, &mpi::DETECTOR)) else {
        // SAFETY: only drops the message of the failed search, which is not the program's.
        unsafe { libc::dlerror() };
        return;
    };
    std::panic::set_hook(Box::new(|_| {}));
    detector::start(reporter);
    thread::begin_first();
    // SAFETY: the handler only stores to memory.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

/// The child may have inherited locks that nobody will release.
extern "C" fn forked() {
    detector::stop_silently();
    thread::detach();
}
