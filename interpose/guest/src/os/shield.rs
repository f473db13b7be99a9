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
const STACK_BYTES: usize = 1 << 20;
/// A fault cannot wait, and kills the process if its signal is blocked.
const FAULTS: [c_int; 6] =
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

#[inline(always)]
fn returning<T>(holds_signals: bool, work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    run(holds_signals, &mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

fn word() -> *mut usize {
    thread_words().wrapping_add(1)
}

#[inline(never)]
fn run(holds_signals: bool, mut work: &mut dyn FnMut()) {
    extern "C-unwind" fn call(work: *mut ()) {
        // SAFETY: this is the reference below, which outlives the call.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    // SAFETY: the word is this thread's own.
    let outer = unsafe { word().read() };
    // The word may be stale after a long jump, or in a handler on an alternate stack.
    let is_inside =
        ((&raw const outer) as usize).wrapping_sub(outer & !HOLDS_SIGNALS) < STACK_BYTES;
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
                libc::pthread_sigmask(libc::SIG_SETMASK, signals, ptr::null_mut());
            }
            pthread_setcancelstate(self.cancel_state, &mut self.cancel_state);
        }
        Errno::of_this_thread().set(self.errno);
    }
}

/// `None` only if the process has no address space left.
fn take_stack() -> Option<usize> {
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
unsafe fn give_back(stack: usize) {
    if !IDLE_STACKS.iter().any(|idle| idle.compare_exchange(0, stack, Release, Relaxed).is_ok()) {
        // SAFETY: it is a whole mapping, and the caller is done with it.
        unsafe { libc::munmap(stack as *mut _, STACK_BYTES) };
    }
}
