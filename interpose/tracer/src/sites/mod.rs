//! Who made a call: the program, and at which return addresses, or MPI itself or another tool.
//! Names and lines are left to the collector.

mod catalogue;
mod finder;
mod module;
mod unwind;
mod verdict;

pub use catalogue::Catalogue;
pub use finder::SiteFinder;

use crate::cache::Epoch;

/// Advanced when a library is closed.
pub static CODE_EPOCH: Epoch = Epoch::new();
