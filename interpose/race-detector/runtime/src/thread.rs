//! The state of each thread of the operating system, and the only way to it.
#![allow(unsafe_code)]

use std::arch::{asm, global_asm};
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use rankscope_labels::{DvLabel, Vector};

use crate::findings::Counters;

use crate::order::{Runner, Strand, Team, objects};
use crate::{detector, history, os};

pub struct Thread {
    pub runner: Runner,
    pub counters: Counters,
    /// The teams that it has started on LLVM's runtime, and not yet joined.
    pub forked: Vec<Arc<Team>>,
    /// The last label that was handed to the tracer.
    pub words: Vec<u32>,
}

// Rust's thread-locals would be found through `__tls_get_addr`. The word is null while the
// detector itself works, so that what it causes, such as a `memcpy`, passes through.
global_asm!(
    ".pushsection .tbss.rankscope_racer, \"awT\", @nobits",
    ".globl rankscope_racer",
    ".hidden rankscope_racer",
    ".p2align 3",
    "rankscope_racer: .zero 8",
    ".popsection",
);

#[inline(always)]
fn word() -> *mut Thread {
    let thread;
    // SAFETY: reads this thread's copy of the word.
    unsafe {
        asm!("mov {0}, [rip + rankscope_racer@GOTTPOFF]", "mov {0}, fs:[{0}]", out(reg) thread, options(nostack, readonly, preserves_flags));
    }
    thread
}

#[inline(always)]
fn set_word(thread: *mut Thread) {
    // SAFETY: writes only this thread's copy of the word.
    unsafe {
        asm!("mov {0}, [rip + rankscope_racer@GOTTPOFF]", "mov fs:[{0}], {1}", out(reg) _, in(reg) thread, options(nostack, preserves_flags));
    }
}

/// The present stamp as a history entry has it, if the thread is watched.
#[inline(always)]
pub fn epoch() -> Option<u64> {
    // SAFETY: the word is null, or this thread's state, which nothing is borrowing.
    unsafe { word().as_ref() }.map(|thread| thread.runner.epoch)
}

/// For work that cannot panic, and that leaves `errno` and the label alone.
#[inline(always)]
pub fn briefly<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let thread = word();
    // SAFETY: the word is null until the borrow ends, so not even a signal handler gets another.
    let state = unsafe { thread.as_mut() }?;
    set_word(std::ptr::null_mut());
    let result = work(state);
    set_word(thread);
    Some(result)
}

/// Does nothing unless the thread is watched. The program sees neither `errno` nor panics.
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if !detector::is_running() {
        detach();
    }
    briefly(|thread| {
        os::keeping_errno(|| {
            thread.runner.note_stack_use();
            let result = panic::catch_unwind(AssertUnwindSafe(|| {
                let result = work(thread);
                thread.runner.refresh();
                result
            }));
            let failed =
                c"the race detector stopped after an internal error; later data races are missing";
            result.map_err(|_| detector::stop(failed)).ok()
        })
    })?
}

pub fn with_runner<T>(work: impl FnOnce(&mut Runner) -> T) -> Option<T> {
    with(|thread| work(&mut thread.runner))
}

pub fn with_strand<T>(work: impl FnOnce(&mut Strand) -> T) -> Option<T> {
    with(|thread| work(thread.runner.strand()))
}

/// For a lock, an atomic variable or a thread's end, at `address`.
pub fn release(address: usize) {
    with_strand(|strand| objects::with(address, |past| strand.label.send(past)));
}

pub fn acquire(address: usize) {
    with_strand(|strand| objects::if_known(address, |past| strand.label.receive(past)));
}

pub fn detach() {
    set_word(std::ptr::null_mut());
}

fn attach(runner: Runner) {
    let counters = Counters::default();
    let thread = Thread { runner, counters, forked: Vec::new(), words: Vec::new() };
    set_word(Box::into_raw(Box::new(thread)));
}

pub fn begin_first() {
    attach(Runner::new(Vector::default()));
    with_runner(|runner| runner.enter(Box::new(Strand::new(DvLabel::first(), false)), 0));
}

/// For a new thread, which starts after `past`.
pub fn begin(past: Vector) {
    static EXIT: OnceLock<libc::pthread_key_t> = OnceLock::new();
    let runner = Runner::new(past);
    // The C library hands the stacks of ended threads to new ones.
    history::forget(runner.stack.clone());
    attach(runner);
    let key = EXIT.get_or_init(|| {
        let mut key = libc::pthread_key_t::MAX;
        // SAFETY: `key` is writable.
        unsafe { libc::pthread_key_create(&mut key, Some(end)) };
        key
    });
    // SAFETY: any value but null makes the destructor run, and an invalid key is refused.
    unsafe { libc::pthread_setspecific(*key, word().cast()) };
}

extern "C" fn end(_: *mut c_void) {
    with_runner(|runner| objects::with(os::own_thread(), |end| *end = runner.finish()));
    let thread = word();
    detach();
    if !thread.is_null() {
        // SAFETY: `attach` boxed it, and the word was the only way to it.
        drop(unsafe { Box::from_raw(thread) });
    }
}

/// Runs `work` in any case, and keeps what it does from the detector.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let thread = word();
    detach();
    let result = work();
    set_word(thread);
    result
}
