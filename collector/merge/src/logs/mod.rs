//! Reads the processes' logs, whether they were closed, killed, damaged, or are still growing.

mod blocks;
mod cursor;
mod inventory;
mod location;
pub mod pack;
mod process;

pub use cursor::{Cursor, Item, LoggedCall};
pub use inventory::{Inventory, living};
pub use location::{LogFile, LogFolder};
pub use process::{Aliases, Definitions, ProcessLog, ThreadLog};
