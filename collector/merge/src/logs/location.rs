//! Where a log's files lie: loose, in a pack, or still on this host's own disk.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{RAW_DIR, has_kind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub struct LogFile {
    pub name: OsString,
    /// The pack that holds it, and where.
    pub packed: Option<(OsString, Range<u64>)>,
    /// It is the open file of a process that lives.
    pub is_being_written: bool,
}

impl LogFile {
    pub fn is(&self, kind: &str) -> bool {
        has_kind(Path::new(&self.name), kind)
    }

    pub fn pack(&self) -> Option<&OsString> {
        self.packed.as_ref().map(|(pack, _)| pack)
    }
}

pub struct Location {
    pub path: PathBuf,
    extent: Range<u64>,
    /// A copy on this host's disk, which may be removed at any moment.
    nearer: Option<PathBuf>,
}

impl Location {
    /// A file, and the part of it that is the log.
    pub fn open(&self) -> io::Result<(File, Range<u64>)> {
        match self.nearer.as_ref().map(File::open) {
            Some(Ok(file)) => Ok((file, 0..u64::MAX)),
            _ => Ok((File::open(&self.path)?, self.extent.clone())),
        }
    }
}

pub struct LogFolder {
    pub trace_dir: PathBuf,
    raw: PathBuf,
    /// A pack whose members also lie, loose, in this folder.
    pub local: Option<(OsString, PathBuf)>,
}

impl LogFolder {
    pub fn of(trace_dir: &Path) -> Self {
        Self { trace_dir: trace_dir.to_owned(), raw: trace_dir.join(RAW_DIR), local: None }
    }

    pub fn locate(&self, file: &LogFile) -> Location {
        let own = self.local.as_ref().filter(|(pack, _)| Some(pack) == file.pack());
        let (path, extent) = match &file.packed {
            Some((pack, extent)) => (self.raw.join(pack), extent.clone()),
            None => (self.raw.join(&file.name), 0..u64::MAX),
        };
        Location { path, extent, nearer: own.map(|(_, dir)| dir.join(&file.name)) }
    }

    /// For messages.
    pub fn name(&self, file: &LogFile) -> PathBuf {
        file.pack().map_or(self.raw.clone(), |pack| self.raw.join(pack)).join(&file.name)
    }
}
