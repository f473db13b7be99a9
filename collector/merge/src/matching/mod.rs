//! Pairs sends with receives by MPI's ordering rule: on one channel, the k-th receive to be
//! posted takes the k-th send.

mod codec;
mod inbox;
mod matcher;
mod operations;
mod queues;
mod spill;
mod spill_file;

pub use matcher::{Outcome, match_destination};
pub use operations::{
    Channel, Coverage, NONE, RankOperations, ReceiveOp, SendOp, flag, sources_of,
};
pub(crate) use queues::DerivedQueues;
pub use spill::{Spill, Ticket};
pub use spill_file::SpillFile;
