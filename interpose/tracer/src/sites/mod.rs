//! Who made a call: the program, and at which return addresses, or MPI itself or another tool.
//! Names and lines are left to the collector.

mod catalogue;
mod finder;
mod known;
mod module;
mod python;
mod verdict;

pub use finder::{SiteFinder, function_at, site_at};
