//! What waits for what in a trace.
//!
//! A *track* is anything with a timeline, such as a thread. A *span* is a stretch of one, and a
//! *dependency* joins two spans. One [`Loader`] reads them from the tables, by the [`rules`] of MPI,
//! into the store that suits a scheduler:
//!
//! - [`tracks`] has every span with its times, on disk, for one that follows real time.
//! - [`scripts`] has what each thread computes, sends and receives, on disk, for the predictor.
//! - [`memory`] has the calls, messages and collectives by number, for the checks that explain a fault.

mod batches;
pub mod communicators;
pub mod cpu_waits;
mod loader;
pub mod memory;
pub mod pages;
pub mod rules;
pub mod scripts;
mod spill;
pub mod tape;
pub mod timed_calls;
pub mod tracks;
mod wait_kind;

pub use loader::{CallId, FoundCalls, Loader};
pub use wait_kind::{Between, WaitKind};

/// The same in every process, with all bits mixed.
#[inline(always)]
pub fn hash(value: impl std::hash::Hash) -> u64 {
    use std::hash::BuildHasher;
    foldhash::quality::FixedState::default().hash_one(value)
}
