//! Turns a call into an entry record and an exit record.

mod access;
mod call;
mod collective;
pub mod control;
mod entry;
pub mod pvm;
pub mod repeat;
pub mod repeat_list;
mod tallies;

pub use call::{begin, end, leave_calls_below};
