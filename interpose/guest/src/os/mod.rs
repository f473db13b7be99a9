//! What a guest asks of the operating system.

pub mod background;
pub mod clock;
pub mod counters;
pub mod disk;
pub mod files;
mod process;
mod shield;
mod thread_exit;

pub use process::*;
pub use shield::{on_own_stack, shielded};
pub use thread_exit::ThreadExit;
