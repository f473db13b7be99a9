//! Which logs a folder holds, and whether they have changed since the tables were made.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rankscope_rawlog::block::HEARTBEAT_BYTES;
use rankscope_rawlog::files::{self, BYPASSED, OPEN, PACK, RAW_DIR, has_kind};
use rankscope_trace::TraceError;
use rayon::prelude::*;

use super::{LogFile, pack};
use crate::liveness;

pub struct Inventory {
    paths: Vec<PathBuf>,
    /// The command lines of processes that went around the tracer.
    pub bypassed: Vec<String>,
    bytes: u64,
    checksum: u32,
    /// The open files of the processes that live, sorted.
    living: Vec<PathBuf>,
}

/// The open files among `paths` whose processes live.
pub fn living(paths: &[PathBuf]) -> Vec<PathBuf> {
    let open =
        Vec::from_iter(paths.iter().filter(|path| has_kind(path, OPEN)).map(PathBuf::as_path));
    let verdicts = liveness::are_alive(&open);
    open.into_iter()
        .zip(verdicts)
        .filter(|(_, lives)| *lives)
        .map(|(path, _)| path.to_owned())
        .collect()
}

impl Inventory {
    pub fn of(trace_dir: &Path) -> Result<Self, TraceError> {
        let dir = trace_dir.join(RAW_DIR);
        let all = files::list(&dir).map_err(|cause| TraceError::read(&dir, cause))?;
        let (notes, logs): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|path| has_kind(path, BYPASSED));
        // First: a log whose process is dead by now is read whole.
        let living = living(&logs);
        let (mut bytes, mut checksum) = (0, crc32fast::Hasher::new());
        // Times are left out, so that a copy of a trace need not be merged again.
        for path in &logs {
            let size = fs::metadata(path).map_or(0, |metadata| metadata.len());
            bytes += size;
            checksum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
            checksum.update(&size.to_le_bytes());
            if has_kind(path, OPEN) {
                let mut heartbeat = Vec::new();
                let _ = File::open(path)
                    .and_then(|file| file.take(HEARTBEAT_BYTES as u64).read_to_end(&mut heartbeat));
                checksum.update(&heartbeat);
            }
        }
        Ok(Self {
            paths: logs,
            bypassed: notes.iter().filter_map(|path| fs::read_to_string(path).ok()).collect(),
            bytes,
            checksum: checksum.finalize(),
            living,
        })
    }

    pub fn has_logs(&self) -> bool {
        !self.paths.is_empty()
    }

    /// The files of each process. Of a file that is both loose and packed, the loose one counts.
    pub fn processes(&self) -> Result<Vec<Vec<LogFile>>, TraceError> {
        let list = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_owned();
            let members = match has_kind(path, PACK) {
                true => pack::members(path).map_err(|cause| TraceError::read(path, cause))?,
                false => Vec::new(),
            };
            // A pack without a member is then reported like any log that cannot be read.
            if members.is_empty() {
                return Ok(vec![LogFile {
                    name: name.clone(),
                    packed: (has_kind(path, PACK)).then_some((name, 0..0)),
                    is_being_written: self.living.binary_search(path).is_ok(),
                }]);
            }
            let file = |(member, extent)| LogFile {
                name: member,
                packed: Some((name.clone(), extent)),
                is_being_written: false,
            };
            Ok(members.into_iter().map(file).filter(|it| !it.is(BYPASSED)).collect())
        };
        let mut files =
            self.paths.par_iter().map(list).collect::<Result<Vec<_>, TraceError>>()?.concat();
        files.sort_by(|a, b| (&a.name, a.packed.is_some()).cmp(&(&b.name, b.packed.is_some())));
        files.dedup_by(|a, b| a.name == b.name);
        let is_one_process = |a: &LogFile, b: &LogFile| {
            Path::new(&a.name).file_stem() == Path::new(&b.name).file_stem()
        };
        Ok(files.chunk_by(is_one_process).map(<[_]>::to_vec).collect())
    }

    pub fn is_running(&self) -> bool {
        !self.living.is_empty()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn fingerprint(&self) -> String {
        format!(
            "{}-{:08x}{}",
            self.bytes,
            self.checksum,
            if self.is_running() { "-running" } else { "" }
        )
    }

    pub fn is_unchanged_since(&self, fingerprint: &str) -> bool {
        !self.is_running() && self.fingerprint() == fingerprint
    }

    pub fn has_shrunk_since(&self, fingerprint: &str) -> bool {
        fingerprint
            .split('-')
            .next()
            .and_then(|bytes| bytes.parse().ok())
            .is_some_and(|bytes: u64| self.bytes < bytes)
    }
}
