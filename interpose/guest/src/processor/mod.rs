//! All that depends on the processor. Both modules have the same items; the first documents them.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "aarch64")]
pub use aarch64::*;

/// Where a call leads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Callee {
    At(usize),
    Computed,
}

mod returned;
pub use returned::Returned;
mod variadic;
pub use variadic::{ArgumentList, SavedRegisters};

// Rust's thread-locals cost a library a call to `__tls_get_addr`; these words cost three loads.
// The first is for the tracer's state, the second for `os::shielded`, the third for a thread that
// only uses files, and the last for samples.
std::arch::global_asm!(
    ".pushsection .tbss.rankscope_thread, \"awT\", @nobits",
    ".globl rankscope_thread",
    ".hidden rankscope_thread",
    ".p2align 3",
    "rankscope_thread: .zero 64",
    ".popsection",
);
