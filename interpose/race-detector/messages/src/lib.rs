//! The race detector's side of MPI. None of it runs, and no label is sent, unless an instrumented
//! program attaches its detector.
//!
//! `calls` then stands in front of the tracer's wrappers. It describes each call as an `operation`,
//! shows its buffers to the detector, and has the `mailbox` carry labels along with the data. This
//! goes on when the recording ends, since other ranks wait for those labels.

mod attach;
mod calls;
mod describe;
mod label_comm;
mod mailbox;
mod operation;
mod requests;
mod roll_call;
mod watcher;
mod windows;

pub use calls::jumping_to;
pub use watcher::exiting;
