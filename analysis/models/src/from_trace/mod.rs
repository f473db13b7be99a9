//! Measurements from traces: the times of messages and of collectives.

mod between_hosts;
pub(crate) mod collectives;
mod completions;
mod conditions;
mod join;
mod lateness;
mod messages;
mod pairs;
mod rules;
mod usage;

pub(crate) use self::messages::Messages;
pub use self::pairs::SlowPair;
pub use self::usage::{Skipped, Usage};
