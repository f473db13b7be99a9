//! Reads and writes the traces of other tools.
//!
//! A reader hands each rank's records, in the order of time, to [`import`], which makes the tables.
//! [`export`] walks through the tables in that same order, and hands them to a writer.

mod csv;
mod error;
mod export;
mod extras;
mod functions;
mod import;
mod otf2;
mod paraver;
mod perfetto;
mod profiles;
mod pytorch;
mod sorter;
mod source;

pub use error::FormatError;
pub use export::{Cut, Exported, Format, Target, export};
pub use source::Source;
