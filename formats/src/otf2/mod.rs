//! OTF2 archives, through the OTF2 library. It is loaded at run time, so rankscope works without it.

mod catalogue;
mod definitions;
mod library;
mod numbers;
mod read;
mod reader;
mod registry;
mod replay;
mod write;
mod writer;

use std::fs;
use std::path::Path;

pub use self::read::import;
pub use self::write::export;

/// The name of an export's anchor, definitions and folder of events.
pub const ARCHIVE: &str = "traces";

/// Whether it holds nothing but the files of locations.
pub fn is_event_folder(path: &Path) -> bool {
    let is_ours =
        |entry: fs::DirEntry| entry.path().extension().is_some_and(|it| it == "evt" || it == "def");
    !path.is_symlink()
        && fs::read_dir(path).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_ours)))
}
