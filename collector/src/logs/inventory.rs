//! Which logs a folder holds, and whether they have changed since the tables were made.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{self, BYPASSED, OPEN, RAW_DIR, has_kind};
use rankscope_trace::TraceError;
use rustix::process::{Flock, FlockType, fcntl_getlk};

/// The start of an open file holds the process's heartbeat.
const HEARTBEAT_BYTES: u64 = 256;

pub struct Inventory {
    /// The files of each process.
    pub processes: Vec<Vec<PathBuf>>,
    /// The command lines of processes that went around the tracer.
    pub bypassed: Vec<String>,
    bytes: u64,
    checksum: u32,
    running: bool,
}

/// A traced process locks its open file for as long as it lives.
pub fn is_being_written(open_file: &Path) -> bool {
    File::open(open_file).is_ok_and(|file| {
        matches!(fcntl_getlk(&file, &Flock::from(FlockType::ReadLock)), Ok(Some(_)))
    })
}

impl Inventory {
    pub fn of(trace_dir: &Path) -> Result<Self, TraceError> {
        let dir = trace_dir.join(RAW_DIR);
        let all = files::list(&dir).map_err(|cause| TraceError::read(&dir, cause))?;
        let (notes, logs): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|path| has_kind(path, BYPASSED));
        let (mut bytes, mut running, mut checksum) = (0, false, crc32fast::Hasher::new());
        // Times are left out, so that a copy of a trace need not be merged again.
        for path in &logs {
            let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
            bytes += size;
            checksum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
            checksum.update(&size.to_le_bytes());
            if has_kind(path, OPEN) {
                let mut heartbeat = Vec::new();
                let _ = File::open(path)
                    .and_then(|file| file.take(HEARTBEAT_BYTES).read_to_end(&mut heartbeat));
                checksum.update(&heartbeat);
                running |= is_being_written(path);
            }
        }
        Ok(Self {
            processes: logs
                .chunk_by(|a, b| a.file_stem() == b.file_stem())
                .map(<[_]>::to_vec)
                .collect(),
            bypassed: notes.iter().filter_map(|path| fs::read_to_string(path).ok()).collect(),
            bytes,
            checksum: checksum.finalize(),
            running,
        })
    }

    pub fn is_running(&self) -> bool {
        self.running
    }

    pub fn fingerprint(&self) -> String {
        format!(
            "{}-{:08x}{}",
            self.bytes,
            self.checksum,
            if self.running { "-running" } else { "" }
        )
    }

    pub fn is_unchanged_since(&self, fingerprint: &str) -> bool {
        !self.running && self.fingerprint() == fingerprint
    }

    pub fn has_shrunk_since(&self, fingerprint: &str) -> bool {
        fingerprint
            .split('-')
            .next()
            .and_then(|bytes| bytes.parse().ok())
            .is_some_and(|bytes: u64| self.bytes < bytes)
    }
}
