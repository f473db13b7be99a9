//! Reads the processes' logs, whether they were closed, killed, damaged, or are still growing.

mod blocks;
mod cursor;
mod inventory;
pub mod pack;
mod process;
mod shelf;

pub use cursor::{Cursor, Item, LoggedCall};
pub use inventory::{Inventory, living};
pub use process::{Definitions, Function, ProcessLog, ThreadLog};
pub use shelf::{LogFile, Shelf};
