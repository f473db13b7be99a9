//! What the tracer asks of the operating system.

pub mod clock;
pub mod counters;
pub mod files;
pub mod host;
mod process;

pub use process::*;
