//! A rank's side of `simulate`. It tells the conductor what the program does, and lets it decide
//! all that depends on timing. MPI still moves the data, and the tracer records in real time.
//!
//! Should the conductor go away, every wait is decided by MPI again, and the program runs on.

mod call;
mod clocks;
mod collectives;
mod completion;
mod entry;
mod link;
mod probes;
mod rank;
mod raw;
mod requests;
mod simulator;
mod stopwatch;
mod threads;
mod transfers;

pub use entry::loaded;
pub use threads::jumping_to;
