//! What the tracer asks of the operating system.

pub mod clock;
pub mod counters;
pub mod files;
mod process;

pub use process::*;
