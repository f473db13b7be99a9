//! Turns a call into an entry record and an exit record.

mod call;
pub mod control;
mod entry;
mod exit;
mod handles;
mod ledger;
mod lists;
mod plans;
mod polls;
mod registry;
pub mod repeat;
pub mod volume;

pub use call::{Scratch, begin, end};
pub use exit::for_each_completion;
pub use handles::HandleCaches;
pub use ledger::Ledger;
pub use lists::RequestLists;
pub use plans::Plans;
pub use polls::PollHistory;
pub use registry::Registry;
