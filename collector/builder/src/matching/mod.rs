//! Pairs sends with receives by MPI's ordering rule: on one channel, the k-th receive to be
//! posted takes the k-th send.

mod codec;
mod inbox;
mod matcher;
mod operations;
mod outcome;
mod patch;
mod spill;
mod spill_file;

pub use matcher::{Bookmark, RunOperations};
pub use operations::{Channel, Coverage, NONE, Postings, RankOperations, ReceiveOp, SendOp, flag};
pub use outcome::{DerivedQueues, MatchCounts, Outcome};
pub use spill::{Spill, Ticket};
pub use spill_file::{Reader, SpillFile, Spilled};
