//! Which thread calls MPI, and whether it is inside a call.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// The thread that is in a simulated call, and the one that made the last; else 0.
pub static CALLER: AtomicUsize = AtomicUsize::new(0);
pub static OWNER: AtomicUsize = AtomicUsize::new(0);

// The stack pointer of the thread's outermost call in progress; else 0.
thread_local!(pub static OUTERMOST: Cell<usize> = const { Cell::new(0) });

pub fn this_thread() -> usize {
    OUTERMOST.with(|cell| std::ptr::from_ref(cell) as usize)
}

/// While it lives, the thread sees real clocks, and its calls are MPI's own.
pub struct Inside;

impl Inside {
    pub fn enter(stack_pointer: usize) -> Self {
        OUTERMOST.set(stack_pointer);
        Self
    }
}

/// Also when an error handler throws.
impl Drop for Inside {
    fn drop(&mut self) {
        OUTERMOST.set(0);
        let _ = CALLER.compare_exchange(this_thread(), 0, SeqCst, SeqCst);
    }
}

/// The thread is about to make a long jump to this stack pointer.
pub fn jumping_to(stack_pointer: usize) {
    if (1..=stack_pointer).contains(&OUTERMOST.get()) {
        drop(Inside);
    }
}
