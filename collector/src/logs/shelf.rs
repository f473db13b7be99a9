//! Where a log's files lie: loose, in a pack, or still on this host's own disk.

use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{RAW_DIR, has_kind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct LogFile {
    pub name: OsString,
    /// The pack that holds it, and where.
    pub packed: Option<(OsString, Range<u64>)>,
}

impl LogFile {
    pub fn is(&self, kind: &str) -> bool {
        has_kind(Path::new(&self.name), kind)
    }

    pub fn pack(&self) -> Option<&OsString> {
        self.packed.as_ref().map(|(pack, _)| pack)
    }
}

pub struct Shelf {
    raw: PathBuf,
    /// A pack whose members also lie, loose, in this folder.
    pub local: Option<(OsString, PathBuf)>,
}

impl Shelf {
    pub fn of(trace_dir: &Path) -> Self {
        Self { raw: trace_dir.join(RAW_DIR), local: None }
    }

    /// The file to open, and the part of it to read.
    pub fn locate(&self, file: &LogFile) -> (PathBuf, Range<u64>) {
        match (&file.packed, &self.local) {
            (Some((pack, _)), Some((own, dir))) if pack == own => {
                (dir.join(&file.name), 0..u64::MAX)
            }
            (Some((pack, extent)), _) => (self.raw.join(pack), extent.clone()),
            (None, _) => (self.raw.join(&file.name), 0..u64::MAX),
        }
    }

    /// For messages.
    pub fn name(&self, file: &LogFile) -> PathBuf {
        file.pack().map_or(self.raw.clone(), |pack| self.raw.join(pack)).join(&file.name)
    }
}
