//! The data race detector. `rankscope instrument` links it into a program in place of the thread
//! sanitizer's runtime. It stays idle unless the tracer is there to take its findings.
//!
//! The program's calls arrive in [`hooks`]. Synchronisation changes labels in [`order`], accesses
//! are checked against their [`history`], and races go to [`findings`].

mod detector;
mod findings;
mod history;
mod hooks;
mod order;
mod os;
mod thread;
