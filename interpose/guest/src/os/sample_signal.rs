//! The signal that stops a thread for a sample.
//!
//! It is the one with which glibc tells threads of a new user ID. glibc lets no program block it,
//! wait for it or handle it. So the program keeps every signal that it can name, and this one is
//! never left pending, to interrupt a later `ppoll` or `sigsuspend`.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::shield::{FAULTS, shield_handler};
use super::signal_stack;
use crate::frame::Registers;
use crate::processor::{CONTEXT_LINK, CONTEXT_REGISTERS, call_on_stack};
use crate::unwind::Stopped;

pub(super) const SIGNAL: c_int = 33;
const IN_MASK: u64 = 1 << (SIGNAL - 1);

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// As the kernel has it.
#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

/// glibc's, and ours.
static HANDLERS: OnceLock<(Handler, fn(Stopped))> = OnceLock::new();
static IS_EVER_HELD: AtomicBool = AtomicBool::new(false);

/// `sample` runs [shielded](super::shielded), and must not unwind. False if glibc has no handler,
/// which it installs with the first new thread.
pub fn install(sample: fn(Stopped)) -> bool {
    let exchange = |new: Option<&Action>| {
        let mut old = Action::default();
        // SAFETY: both have the kernel's layout, and a new handler has the type that its flags say.
        let code = unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGNAL, new, &mut old, 8_usize) };
        (code == 0).then_some(old)
    };
    let Some(glibcs) = exchange(None).filter(|old| old.flags & libc::SA_SIGINFO as u64 != 0) else {
        return false;
    };
    // SAFETY: its flags say that it has this type.
    HANDLERS
        .get_or_init(|| (unsafe { std::mem::transmute::<usize, Handler>(glibcs.handler) }, sample));
    let mask = FAULTS.iter().fold(u64::MAX, |mask, fault| mask & !(1 << (fault - 1)));
    let flags = glibcs.flags | libc::SA_ONSTACK as u64;
    exchange(Some(&Action { handler: handle as Handler as usize, flags, mask, ..glibcs })).is_some()
}

unsafe extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let Some(&(glibcs, sample)) = HANDLERS.get() else { return };
    // SAFETY: the kernel has passed both pointers, and the stack is this thread's for signals.
    unsafe {
        if (*info).si_code == libc::SI_TKILL {
            return glibcs(signal, info, context);
        }
        let Some(stack) = signal_stack::of_this_thread() else { return };
        shield_handler(stack, &mut || {
            let register = |offset| context.byte_add(offset).cast::<usize>().read();
            let [pc, sp, fp] = CONTEXT_REGISTERS.map(register);
            let link = CONTEXT_LINK.map_or(0, register);
            sample(Stopped { registers: Registers { pc, sp, fp }, link });
        });
    }
}

/// A program's alternate stack may have room for one handler only, so samples wait while one of its
/// own runs there. With `SA_NODEFER` it may jump out, and would leave them waiting for good.
pub fn needs_holding(action: &libc::sigaction) -> bool {
    action.sa_flags & (libc::SA_ONSTACK | libc::SA_NODEFER) == libc::SA_ONSTACK
}

pub fn set_held(action: &mut libc::sigaction, is_held: bool) {
    // SAFETY: a set begins with the word of its first 64 signals. `sigaddset` refuses this one.
    let word = unsafe { &mut *(&raw mut action.sa_mask).cast::<u64>() };
    IS_EVER_HELD.fetch_or(is_held, Relaxed);
    *word = if is_held { *word | IN_MASK } else { *word & !IN_MASK };
}

/// Returns the mask as it was.
fn unblock(signals: u64) -> u64 {
    let mut old = 0;
    // SAFETY: both are sets as the kernel has them.
    unsafe {
        libc::syscall(libc::SYS_rt_sigprocmask, libc::SIG_UNBLOCK, &signals, &mut old, 8_usize)
    };
    old
}

/// A jump out of a handler that holds the signal would leave it held, and `setuid` waiting for it.
/// Then this runs `jump` with the signal freed, and away from the handler's stack, which has no room.
///
/// # Safety
/// `jump` must not return, and must go to the stack pointer `target`.
pub unsafe fn free_for_jump<F: Fn() + Copy>(target: usize, mut jump: F) {
    const RED_ZONE: usize = 128;
    extern "C-unwind" fn call<F: Fn() + Copy>(jump: *mut ()) {
        // SAFETY: it is the closure below. It is copied before a sample can overwrite it.
        let jump = unsafe { jump.cast::<F>().read_volatile() };
        unblock(IN_MASK);
        jump()
    }
    if IS_EVER_HELD.load(Relaxed) && unblock(0) & IN_MASK != 0 && signal_stack::is_left_for(target)
    {
        // SAFETY: the jump gives up all frames below its target.
        unsafe { call_on_stack((&raw mut jump).cast(), call::<F>, (target - RED_ZONE) & !15) }
    }
}
