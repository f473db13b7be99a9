//! Keeps the tracer's slow paths apart from the program. The caller may have a stack of a few
//! kilobytes, a pending cancellation, or a signal handler that exits or calls MPI.
//!
//! So whatever opens or writes a file, takes a shared lock, allocates, or asks MPI a question runs
//! [`shielded`]. All other paths must keep to small frames, and call nothing in the C library that
//! is a cancellation point.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Errno, page_bytes};
use crate::processor::{call_on_stack, thread_words};

/// Only the pages that are touched take memory.
pub(super) const STACK_BYTES: usize = 1 << 20;
/// A fault cannot wait, and kills the process if its signal is blocked.
pub(super) const FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];
/// In the thread's word, beside the address of the stack in use.
const HOLDS_SIGNALS: usize = 1;
const CANCEL_DISABLE: c_int = 1;

static IDLE_STACKS: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; _];

unsafe extern "C" {
    fn pthread_setcancelstate(state: c_int, old: *mut c_int) -> c_int;
}

/// Runs `work` on a stack of the tracer's, while signals and cancellation wait. `errno` is kept.
#[inline(always)]
pub fn shielded<T>(work: impl FnOnce() -> T) -> T {
    returning(true, work)
}

/// The same, but signals are delivered: for work that may wait for another process.
#[inline(always)]
pub fn on_own_stack<T>(work: impl FnOnce() -> T) -> T {
    returning(false, work)
}

/// Whether the caller is part of such work.
#[inline(always)]
pub fn is_on_own_stack() -> bool {
    // SAFETY: the word is this thread's own.
    let state = unsafe { word().read() };
    state == HOLDS_SIGNALS || state != 0 && is_inside(state)
}

/// The word may be stale after a long jump, or in a handler on an alternate stack.
#[inline(always)]
fn is_inside(state: usize) -> bool {
    ((&raw const state) as usize).wrapping_sub(state & !HOLDS_SIGNALS) < STACK_BYTES
}

#[inline(always)]
fn returning<T>(holds_signals: bool, work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    run(holds_signals, &mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

fn word() -> *mut usize {
    thread_words().wrapping_add(1)
}

/// Whether the calling thread is doing the tracer's own work.
pub fn is_shielded() -> bool {
    // SAFETY: the word is this thread's own.
    unsafe { word().read() & HOLDS_SIGNALS != 0 }
}

extern "C-unwind" fn call(work: *mut ()) {
    // SAFETY: each caller passes a reference of this type, which outlives the call.
    unsafe { (*work.cast::<&mut dyn FnMut()>())() }
}

/// For the one signal that [`shielded`] does not hold back, in a handler that holds back all others.
/// Does nothing if it has interrupted shielded work, which may have a lock. Cancellation is left
/// alone, since turning it back on could act on it.
///
/// # Safety
/// `stack` must come from [`take_stack`], and only this thread's signal handlers may use it.
pub(super) unsafe fn shield_handler(stack: usize, mut work: &mut dyn FnMut()) {
    // SAFETY: the word is this thread's own. The stack is free unless the handler is on it.
    unsafe {
        let (outer, errno) = (word().read(), Errno::of_this_thread().get());
        if outer & HOLDS_SIGNALS == 0 {
            word().write(stack | HOLDS_SIGNALS);
            match ((&raw const outer) as usize).wrapping_sub(stack) < STACK_BYTES {
                true => work(),
                false => call_on_stack((&raw mut work).cast(), call, stack + STACK_BYTES),
            }
            word().write(outer);
            Errno::of_this_thread().set(errno);
        }
    }
}

/// For a sample's handler that must open a file.
pub fn without_cancellation<T>(work: impl FnOnce() -> T) -> T {
    let mut state = 0;
    // SAFETY: `state` is writable.
    unsafe { pthread_setcancelstate(CANCEL_DISABLE, &mut state) };
    let result = work();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

#[inline(never)]
fn run(holds_signals: bool, mut work: &mut dyn FnMut()) {
    // SAFETY: the word is this thread's own.
    let outer = unsafe { word().read() };
    let is_inside = is_inside(outer);
    let inherited = if is_inside { outer } else { 0 };
    if is_inside && (!holds_signals || outer & HOLDS_SIGNALS != 0) {
        return work();
    }
    let mut saved = Saved::new(outer, holds_signals);
    saved.stack = if is_inside { None } else { take_stack() };
    let state = saved.stack.unwrap_or(inherited) | usize::from(holds_signals);
    // SAFETY: the word is this thread's own, and the stack is mapped and in nobody else's use.
    unsafe {
        word().write(state);
        match saved.stack {
            Some(stack) => call_on_stack((&raw mut work).cast(), call, stack + STACK_BYTES),
            None => work(),
        }
    }
}

/// What is put back, also when an exception passes through.
struct Saved {
    word: usize,
    errno: c_int,
    cancel_state: c_int,
    signals: Option<libc::sigset_t>,
    stack: Option<usize>,
}

impl Saved {
    #[inline(always)]
    fn new(word: usize, holds_signals: bool) -> Self {
        let (errno, mut cancel_state) = (Errno::of_this_thread().get(), 0);
        // SAFETY: each set is filled in before it is read, and `cancel_state` is writable.
        let signals = unsafe {
            pthread_setcancelstate(CANCEL_DISABLE, &mut cancel_state);
            holds_signals.then(|| {
                let (mut held, mut old) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
                libc::sigfillset(held.as_mut_ptr());
                FAULTS.into_iter().for_each(|fault| _ = libc::sigdelset(held.as_mut_ptr(), fault));
                libc::pthread_sigmask(libc::SIG_BLOCK, held.as_ptr(), old.as_mut_ptr());
                old.assume_init()
            })
        };
        Self { word, errno, cancel_state, signals, stack: None }
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        // SAFETY: these are the thread's own word, mask and state, as they were.
        unsafe {
            word().write(self.word);
            self.stack.inspect(|&stack| give_back(stack));
            if let Some(signals) = &self.signals {
                // The C library's function would unblock the samples' signal.
                libc::syscall(
                    libc::SYS_rt_sigprocmask,
                    libc::SIG_SETMASK,
                    signals,
                    0_usize,
                    8_usize,
                );
            }
            pthread_setcancelstate(self.cancel_state, &mut self.cancel_state);
        }
        Errno::of_this_thread().set(self.errno);
    }
}

/// `None` only if the process has no address space left.
pub(super) fn take_stack() -> Option<usize> {
    let take = |idle: &AtomicUsize| (idle.load(Relaxed) != 0).then(|| idle.swap(0, Acquire));
    IDLE_STACKS.iter().filter_map(take).find(|&stack| stack != 0).or_else(|| {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | libc::MAP_STACK;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, whose first page becomes its guard.
        unsafe {
            let stack = libc::mmap(ptr::null_mut(), STACK_BYTES, protection, flags, -1, 0);
            (stack != libc::MAP_FAILED).then_some(())?;
            libc::mprotect(stack, page_bytes(), libc::PROT_NONE);
            Some(stack as usize)
        }
    })
}

/// # Safety
/// The stack must come from [`take_stack`], and no longer be in use.
pub(super) unsafe fn give_back(stack: usize) {
    if !IDLE_STACKS.iter().any(|idle| idle.compare_exchange(0, stack, Release, Relaxed).is_ok()) {
        // SAFETY: it is a whole mapping, and the caller is done with it.
        unsafe { libc::munmap(stack as *mut _, STACK_BYTES) };
    }
}
