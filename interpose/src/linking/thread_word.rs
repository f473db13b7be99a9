//! The pointer to each thread's state. It has no destructor, so it still works in exit handlers,
//! which may call `MPI_Finalize`.
#![allow(unsafe_code)]

use std::arch::{asm, global_asm};

use crate::thread::ThreadCell;

// Rust's thread-locals cost a library a call to `__tls_get_addr`; this word costs two loads.
global_asm!(
    ".pushsection .tbss.rankscope_thread, \"awT\", @nobits",
    ".globl rankscope_thread",
    ".hidden rankscope_thread",
    ".p2align 3",
    "rankscope_thread: .zero 8",
    ".popsection",
);

/// The calling thread's state, if it has any yet.
#[inline(always)]
pub fn get() -> Option<&'static ThreadCell> {
    let cell: *const ThreadCell;
    // SAFETY: the word is null, or what `set` stored on this thread.
    unsafe {
        asm!("mov {0}, [rip + rankscope_thread@GOTTPOFF]", "mov {0}, fs:[{0}]", out(reg) cell, options(nostack, readonly, preserves_flags));
        cell.as_ref()
    }
}

pub fn set(cell: Option<&'static ThreadCell>) {
    let cell = cell.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: writes only this thread's copy of the word.
    unsafe {
        asm!("mov {0}, [rip + rankscope_thread@GOTTPOFF]", "mov fs:[{0}], {1}", out(reg) _, in(reg) cell, options(nostack, preserves_flags))
    };
}
