//! Keeps the virtual time of a program while it really runs.
//!
//! Ranks report what they do, and run ahead wherever timing cannot change the outcome. The
//! [`conductor`] plays that on the engine, and [`decisions`] answers the rest in the order of
//! virtual time.

mod collectives;
mod conductor;
mod decisions;
mod matching;
mod progress;
mod server;
mod timetable;

pub use self::server::{Failure, Server};
pub use self::timetable::Simulated;
