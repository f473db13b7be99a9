//! The preloaded library. It links no MPI and sends no message; it observes calls and appends
//! records, and leaves all interpretation to the collector.
//!
//! A call arrives at a stub in [`linking`], passes through [`dispatch`], is described by
//! [`record`] with the help of [`mpi`] and [`sites`], and is written by [`log`]. The
//! exceptions are an instrumented program, for which [`races`] sends labels, and a [`simulated`] one.
//!
//! The tracer is a guest on the program's threads; [`os::shielded`] has the rules for that.

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!("the tracer supports Linux on x86-64 and AArch64 only");

mod cache;
mod dispatch;
mod lifecycle;
mod linking;
mod log;
mod mpi;
mod openmp;
mod os;
mod races;
mod record;
mod simulated;
mod sites;
mod states;
mod thread;
mod tracer;
