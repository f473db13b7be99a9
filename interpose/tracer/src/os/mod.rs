//! What the tracer asks of the operating system.

pub mod background;
pub mod clock;
pub mod counters;
pub mod disk;
pub mod files;
mod heap;
pub mod open_block;
mod process;
mod shield;

pub use heap::recover_heap_in_forked_children;
pub use process::*;
pub use shield::{on_own_stack, shielded};
