//! The pointer to each thread's state. It has no destructor, so it still works in exit handlers,
//! which may call `MPI_Finalize`.
#![allow(unsafe_code)]

use std::arch::global_asm;

use super::processor::thread_words;
use crate::thread::ThreadCell;

// Rust's thread-locals cost a library a call to `__tls_get_addr`; this word costs three loads.
// The one after it belongs to `os::shielded`.
global_asm!(
    ".pushsection .tbss.rankscope_thread, \"awT\", @nobits",
    ".globl rankscope_thread",
    ".hidden rankscope_thread",
    ".p2align 3",
    "rankscope_thread: .zero 16",
    ".popsection",
);

/// The calling thread's state, if it has any yet.
#[inline(always)]
pub fn get() -> Option<&'static ThreadCell> {
    // SAFETY: the word is null, or what `set` stored on this thread.
    unsafe { (thread_words().read() as *const ThreadCell).as_ref() }
}

pub fn set(cell: Option<&'static ThreadCell>) {
    // SAFETY: writes only this thread's copy of the word.
    unsafe { thread_words().write(cell.map_or(std::ptr::null(), std::ptr::from_ref) as usize) }
}
