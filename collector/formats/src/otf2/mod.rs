//! OTF2 archives, through the OTF2 library. It is loaded at run time, so rankscope works without it.

mod catalogue;
mod context_tree;
mod definitions;
mod library;
mod numbers;
mod paths;
mod read;
mod reader;
mod registry;
mod replay;
mod streams;
mod write;
mod writer;

pub use self::read::import;
pub use self::write::export;

/// The name of an export's anchor, definitions and folder of events.
pub const ARCHIVE: &str = "traces";
