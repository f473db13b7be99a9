//! Which logs a folder holds, and whether they have changed since the tables were made.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use rankscope_rawlog::block::HEARTBEAT_BYTES;
use rankscope_rawlog::files::{self, BYPASSED, OPEN, PACK, RAW_DIR, has_kind};
use rankscope_trace::TraceError;
use rayon::prelude::*;

use super::location::LogFile;
use super::pack;
use crate::liveness;

/// Ends the fingerprint of logs that still grow.
const RUNNING: &str = "-running";

pub struct Inventory {
    paths: Vec<PathBuf>,
    /// How many processes went around the tracer.
    pub bypassed: u64,
    bytes: u64,
    checksum: u32,
    /// The open files of the processes that live, sorted.
    living: Vec<PathBuf>,
}

/// The open files among `paths` whose processes live.
pub fn living(paths: &[PathBuf]) -> Vec<PathBuf> {
    let open = Vec::from_iter(paths.iter().filter(|path| has_kind(path, OPEN)).cloned());
    let verdicts = liveness::are_alive(&open);
    open.into_iter().zip(verdicts).filter_map(|(path, lives)| lives.then_some(path)).collect()
}

impl Inventory {
    pub fn of(trace_dir: &Path) -> Result<Self, TraceError> {
        let dir = trace_dir.join(RAW_DIR);
        let all = files::list(&dir).map_err(|cause| TraceError::read(&dir, cause))?;
        let (notes, paths) =
            all.into_iter().partition::<Vec<_>, _>(|path| has_kind(path, BYPASSED));
        // First: a log whose process is dead by now is read whole.
        let living = living(&paths);
        let (mut bytes, mut checksum) = (0, crc32fast::Hasher::new());
        // Times are left out, so that a copy of a trace need not be merged again.
        for path in &paths {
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
            paths,
            bypassed: notes.len() as u64,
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
        let lists = self.paths.par_iter().map(|path| self.files_in(path));
        let mut files = lists.collect::<Result<Vec<_>, _>>()?.concat();
        files.sort_by(|a, b| (&a.name, a.packed.is_some()).cmp(&(&b.name, b.packed.is_some())));
        files.dedup_by(|a, b| a.name == b.name);
        let is_one_process = |a: &LogFile, b: &LogFile| {
            Path::new(&a.name).file_stem() == Path::new(&b.name).file_stem()
        };
        Ok(files.chunk_by(is_one_process).map(<[_]>::to_vec).collect())
    }

    fn files_in(&self, path: &PathBuf) -> Result<Vec<LogFile>, TraceError> {
        let name = path.file_name().unwrap_or_default().to_owned();
        if !has_kind(path, PACK) {
            let is_being_written = self.living.binary_search(path).is_ok();
            return Ok(vec![LogFile { name, packed: None, is_being_written }]);
        }
        let mut members = pack::members(path).map_err(|cause| TraceError::read(path, cause))?;
        // A pack without a member is then reported like any log that cannot be read.
        if members.is_empty() {
            members.push((name.clone(), 0..0));
        }
        let file = |(member, extent)| LogFile {
            name: member,
            packed: Some((name.clone(), extent)),
            is_being_written: false,
        };
        Ok(members.into_iter().map(file).filter(|file| !file.is(BYPASSED)).collect())
    }

    pub fn is_running(&self) -> bool {
        !self.living.is_empty()
    }

    /// Whether merging them would not fill the disk of `place`. A running job is left half of what
    /// is free.
    pub fn has_room_for_tables(&self, place: &Path) -> bool {
        const MOST_PER_LOG_BYTE: u64 = 3;
        let Ok(disk) = rustix::fs::statvfs(place) else { return true };
        let needed = self.bytes * MOST_PER_LOG_BYTE * if self.is_running() { 2 } else { 1 };
        disk.f_blocks == 0 || needed <= disk.f_bavail.saturating_mul(disk.f_frsize)
    }

    pub fn fingerprint(&self) -> String {
        let running = if self.is_running() { RUNNING } else { "" };
        format!("{}-{:08x}{running}", self.bytes, self.checksum)
    }

    pub fn is_unchanged_since(&self, fingerprint: &str) -> bool {
        !self.is_running() && self.fingerprint() == fingerprint
    }

    /// Logs that were still being written shrink by themselves, as their open files go.
    pub fn has_shrunk_since(&self, fingerprint: &str) -> bool {
        let bytes = fingerprint.split('-').next().and_then(|bytes| bytes.parse().ok());
        !fingerprint.ends_with(RUNNING) && Some(self.bytes) < bytes
    }
}
