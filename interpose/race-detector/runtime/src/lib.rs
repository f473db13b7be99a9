//! The data race detector. `rankscope instrument` links it into a program in place of the thread
//! sanitizer's runtime. It stays idle unless the tracer is there to take its findings.
//!
//! The program's calls arrive in `hooks`, and the tracer's in [`mpi`]. Synchronisation changes the
//! labels of the calling [`thread`] by the rules of [`order`]. An [`access`] is checked against its
//! word's [`history`], and races go to [`findings`].

// The hooks would take over the test program's `free` and `memcpy`.
#![cfg_attr(test, allow(dead_code))]

mod access;
mod detector;
mod findings;
mod history;
#[cfg(not(test))]
mod hooks;
mod mpi;
mod order;
mod os;
#[cfg(test)]
mod tests;
mod thread;
mod windows;
