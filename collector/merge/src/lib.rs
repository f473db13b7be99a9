//! Merges raw logs into a trace.
//!
//! [`logs`] reads each process's files; [`identity`] gives ranks, communicators and sites their
//! numbers; [`clock`] puts all hosts on one clock; [`replay`] turns each rank's events into rows,
//! and spills its sends and receives to disk; [`matching`] pairs those up per destination.
//! [`work`] shares that out among threads and ranks, and [`folder`] puts the result in place, all or nothing.

mod clock;
mod data_races;
mod describe;
mod error;
pub mod folder;
mod identity;
pub mod liveness;
mod lock;
mod logs;
pub mod matching;
mod merge;
mod progress;
pub mod raw;
mod replay;
mod run;
mod together;
mod warnings;
mod work;

pub use describe::{category, rank_list, tracer_has_said};
pub use error::MergeError;
pub use folder::{Opened, Options, open};
pub use lock::Lock;
pub use progress::Progress;
pub use replay::Part;
pub use together::open_together;
pub use work::{Member, Meter, Reading};
