//! What waits for what in a trace.
//!
//! A *track* is anything with a timeline, such as a thread. A *span* is a stretch of one, and a
//! *dependency* joins two spans. One [`Loader`] reads them from the tables, by the [`rules`] of MPI,
//! into the store that suits a scheduler:
//!
//! - [`tracks`] has every span with its times, on disk, for one that follows real time.
//! - [`memory`] has the calls, messages and collectives by number, for those that do not.

pub mod communicators;
pub mod cpu_waits;
mod loader;
pub mod memory;
pub mod rules;
mod spill;
pub mod tape;
pub mod tracks;
mod wait_kind;

pub use loader::{CallId, FoundCalls, Loader};
pub use wait_kind::{Between, WaitKind};
