//! What orders accesses, in terms of labels and apart from any runtime's interface.
//!
//! A [`Strand`] is a sequence of accesses with a label: a thread, a member of a [`Team`], or a
//! [`Task`]. Each thread's [`Runner`] knows which strand it is running.

pub mod events;
pub mod objects;
mod runner;
pub mod spares;
mod strand;
mod sync_point;
mod task;
mod team;
#[cfg(test)]
mod tests;

pub use runner::Runner;
pub use strand::Strand;
pub use sync_point::SyncPoint;
pub use task::Task;
pub use team::Team;
