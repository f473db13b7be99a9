//! The one rule for every file or folder that a command writes, as `docs/outputs.md` states it.
//!
//! A command names its inputs to a [`Rule`], and claims each output from it before the long work.
//! It then writes through the claim, which makes a draft and renames it.

mod error;
mod inputs;
pub mod marks;
mod output;
mod place;
mod rule;
pub mod temporary;
pub mod trace_folder;

pub use error::OutputError;
pub use output::{Output, OutputSet, TraceOutput};
pub use rule::{Kind, Rule};
