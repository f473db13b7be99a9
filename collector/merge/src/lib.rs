//! Merges raw logs into a trace.
//!
//! [`logs`] reads each process's files; [`pvm`], [`ranks`] and [`identity`] give ranks, communicators and
//! sites their numbers; [`clock`] puts all hosts on one clock. In [`passes`], [`replay`] turns each
//! rank's events into rows, and the builder matches its sends and receives. [`parts`] and [`walk`] cut that by rank and by
//! time, [`rankscope_work`] shares it out among threads and ranks, and [`folder`] puts the result in place, all or nothing.

mod clock;
mod data_races;
mod describe;
mod error;
pub mod folder;
mod follow;
mod identity;
pub mod liveness;
mod lock;
mod logs;
mod matching;
mod merge;
mod parts;
mod passes;
mod progress;
pub mod pvm;
mod ranks;
pub mod raw;
mod replay;
mod run;
mod together;
mod walk;
mod warnings;

pub use error::MergeError;
pub use folder::{Opened, Options, open};
pub use follow::Follower;
pub use lock::Lock;
pub use progress::Progress;
pub use together::{gather_for_one, open_together};
