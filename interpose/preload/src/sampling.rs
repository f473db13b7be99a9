//! Stands in front of what samples need to know of: new threads, and the program's own use of
//! alternate signal stacks.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use libc::{pthread_attr_t, pthread_t, stack_t};
use rankscope_guest::os::{self, sample_signal, signal_stack};
use rankscope_tracer::samples::threads;

use crate::next::Next;

type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
type Create =
    unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;
type SetStack = unsafe extern "C" fn(*const stack_t, *mut stack_t) -> c_int;
type SetAction = unsafe extern "C" fn(c_int, *const libc::sigaction, *mut libc::sigaction) -> c_int;

// SAFETY: these are their types.
static NEXT: (Next<Create>, Next<SetStack>, Next<SetAction>) =
    unsafe { (Next::new(c"pthread_create"), Next::new(c"sigaltstack"), Next::new(c"sigaction")) };

/// Call when the library is loaded.
pub fn find_next() {
    let _ = (NEXT.0.get(), NEXT.1.get(), NEXT.2.get());
}

/// Has `create` start a thread that is sampled. Both kinds of thread return 0 for success.
fn start_sampled(
    routine: Routine,
    argument: *mut c_void,
    create: impl FnOnce(Routine, *mut c_void) -> c_int,
) -> c_int {
    unsafe extern "C-unwind" fn start(task: *mut c_void) -> *mut c_void {
        let (routine, argument) = os::shielded(|| {
            let _ = std::panic::catch_unwind(threads::join);
            // SAFETY: it is the box below, which only this thread gets.
            *unsafe { Box::from_raw(task.cast::<(Routine, *mut c_void)>()) }
        });
        // SAFETY: the program has asked for this very call.
        unsafe { routine(argument) }
    }
    if !threads::is_wanted() || os::is_shielded() {
        return create(routine, argument);
    }
    let task = Box::into_raw(Box::new((routine, argument)));
    let code = create(start, task.cast());
    // SAFETY: no thread has got it.
    (code != 0).then(|| drop(unsafe { Box::from_raw(task) }));
    code
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_create(
    thread: *mut pthread_t,
    attributes: *const pthread_attr_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    // SAFETY: these are the program's own arguments, or a routine of ours with its own.
    start_sampled(routine, argument, |routine, argument| unsafe {
        NEXT.0.get()(thread, attributes, routine, argument)
    })
}

/// C11's, which does not pass through the other. Its routine's `int` comes back in the same register.
#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_create(
    thread: *mut pthread_t,
    routine: Routine,
    argument: *mut c_void,
) -> c_int {
    type CreateC11 = unsafe extern "C" fn(*mut pthread_t, Routine, *mut c_void) -> c_int;
    // SAFETY: that is its type, and a program that calls it has it.
    static NEXT: Next<CreateC11> = unsafe { Next::new(c"thrd_create") };
    // SAFETY: as in `pthread_create`.
    start_sampled(routine, argument, |routine, argument| unsafe {
        NEXT.get()(thread, routine, argument)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaltstack(new: *const stack_t, old: *mut stack_t) -> c_int {
    // SAFETY: these are the program's own arguments, each null or valid.
    unsafe {
        let change = || NEXT.1.get()(new, old);
        let code = new
            .as_ref()
            .copied()
            .map_or_else(change, |new| threads::changing_signal_stack(&new, change));
        old.as_mut().filter(|_| code == 0).map(signal_stack::hide);
        code
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    let concerns_samples =
        |action: &libc::sigaction| threads::is_wanted() && sample_signal::needs_holding(action);
    // SAFETY: these are the program's own arguments, each null or valid.
    unsafe {
        let mut held = new.as_ref().copied().filter(concerns_samples);
        held.iter_mut().for_each(|action| sample_signal::set_held(action, true));
        let code = NEXT.2.get()(signal, held.as_ref().map_or(new, std::ptr::from_ref), old);
        if let Some(old) = old.as_mut().filter(|old| code == 0 && sample_signal::needs_holding(old))
        {
            sample_signal::set_held(old, false);
        }
        code
    }
}
