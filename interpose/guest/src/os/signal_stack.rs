//! A stack for each sampled thread's signals. The kernel puts several kilobytes of registers there,
//! for which a small stack or a coroutine's has no room. The program's own alternate stack comes
//! first, and the program never sees ours.
#![allow(unsafe_code)]

use std::ptr;

use libc::{SS_DISABLE, stack_t};

use super::shield::{STACK_BYTES, give_back, take_stack};
use crate::processor::thread_words;

/// The registers, with the widest vectors, and the few frames until the handler has left it.
const LEAST_BYTES: usize = 7 << 10;
const NONE: stack_t = stack_t { ss_sp: ptr::null_mut(), ss_flags: SS_DISABLE, ss_size: 0 };

fn word() -> *mut usize {
    thread_words().wrapping_add(6)
}

pub(super) fn of_this_thread() -> Option<usize> {
    // SAFETY: the word is this thread's own.
    Some(unsafe { word().read() }).filter(|&stack| stack != 0)
}

/// # Safety
/// A new stack must stay mapped for as long as it is installed.
unsafe fn exchange(new: Option<&stack_t>) -> Option<stack_t> {
    let mut old = NONE;
    // SAFETY: `old` is writable, and the caller vouches for the other.
    (unsafe { libc::syscall(libc::SYS_sigaltstack, new, &mut old) } == 0).then_some(old)
}

fn installed() -> stack_t {
    // SAFETY: nothing changes.
    unsafe { exchange(None) }.unwrap_or(NONE)
}

/// Whether the thread is on its signal stack, and that stack pointer is not.
pub(super) fn is_left_for(target: usize) -> bool {
    let stack = installed();
    stack.ss_flags & libc::SS_ONSTACK != 0
        && target.wrapping_sub(stack.ss_sp as usize) > stack.ss_size
}

pub fn has_room(stack: &stack_t) -> bool {
    stack.ss_flags & SS_DISABLE != 0 || stack.ss_size >= LEAST_BYTES
}

/// Whether the calling thread can now take the signal.
pub fn provide() -> bool {
    // SAFETY: the word is this thread's own.
    unsafe { word().write(of_this_thread().or_else(take_stack).unwrap_or(0)) };
    fill_in()
}

/// Installs ours if the program has none. Returns as [`provide`].
pub fn fill_in() -> bool {
    let (Some(stack), present) = (of_this_thread(), installed()) else { return false };
    let ours = stack_t { ss_sp: stack as _, ss_flags: 0, ss_size: STACK_BYTES };
    match present.ss_flags & SS_DISABLE {
        0 => has_room(&present),
        // SAFETY: only `withdraw` frees it.
        _ => unsafe { exchange(Some(&ours)) }.is_some(),
    }
}

/// Turns the kernel's answer into what the program would have got without us.
pub fn hide(answer: &mut stack_t) {
    if of_this_thread() == Some(answer.ss_sp as usize) {
        *answer = NONE;
    }
}

/// For a thread that ends.
pub fn withdraw() {
    let Some(stack) = of_this_thread() else { return };
    // SAFETY: the word is this thread's own, and the stack is freed only once it is not installed.
    unsafe {
        word().write(0);
        if installed().ss_sp as usize != stack || exchange(Some(&NONE)).is_some() {
            give_back(stack);
        }
    }
}
