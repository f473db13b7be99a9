//! What the tracer, the virtual clock and the race detector need as guests in a program's process:
//! its calls' arguments, its MPI library, its loaded objects, and an operating system that they
//! share with it. [`os::shielded`] has the rules for that.
//!
//! All reading of an MPI call's arguments happens here.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("the tracer supports Linux on x86-64 and AArch64 only");

pub mod elf;
pub mod frame;
pub mod memory;
pub mod mpi;
pub mod os;
pub mod processor;
pub mod pvm;
pub mod python;
pub mod stdio;
pub mod unwind;
