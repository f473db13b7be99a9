//! What turns events into tables, whether they come from our logs or from another tool's files.
//!
//! A reader replays each rank into a [`rankscope_trace::TraceWriter`], and posts the rank's sends
//! and receives. [`matching`] then makes the messages of them, and [`describe`] begins `meta.json`.

mod collectives;
mod description;
pub mod device;
mod function;
pub mod matching;
pub mod region;
mod symbol;

pub use collectives::Instances;
pub use description::{RowCounts, add_rows, counted_warnings, describe, describe_devices};
pub use function::Named;
pub use symbol::demangled;
