//! What a guest asks of the operating system.

pub mod background;
pub mod clock;
pub mod counters;
pub mod descriptors;
pub mod disk;
pub mod environment;
pub mod files;
mod perf_event;
mod process;
pub mod sample_signal;
pub mod sample_trigger;
mod shield;
pub mod signal_stack;
mod thread_exit;

pub use process::*;
pub use shield::{is_on_own_stack, is_shielded, on_own_stack, shielded, without_cancellation};
pub use thread_exit::ThreadExit;
