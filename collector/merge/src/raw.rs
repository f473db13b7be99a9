//! The folder of raw logs: its notes, and packing, gathering and removing what is in it.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{self, LOG, OPEN, RAW_DIR, RING, has_kind};
use rankscope_trace::TraceError;
use rayon::prelude::*;

use crate::Lock;
use crate::logs::{Inventory, living, pack};

/// Up to this many logs stay loose, and more go into at most this many packs.
const MOST_FILES: usize = 256;
const LEAST_IN_PACK: usize = 512;
/// Beside logs that have been copied into a pack.
const RECEIPT: &str = ".copied";
const COPY_LOCK: &str = ".copying";

pub fn is_being_recorded(dir: &Path) -> bool {
    Inventory::of(dir).is_ok_and(|inventory| inventory.is_running())
}

/// The logs, and all else that `record` and the tracer have put beside them.
pub fn all_files(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let raw = dir.join(RAW_DIR);
    let inside = |name| fs::read_dir(raw.join(name)).into_iter().flatten().flatten();
    let marks = [files::WARNED_DIR, files::ROLL_CALL_DIR].into_iter().flat_map(inside);
    let notes = [status_note(dir), emulation_note(dir), local_dir_note(dir)];
    let others =
        marks.map(|entry| entry.path()).chain(notes.into_iter().filter(|note| note.exists()));
    Ok(files::list(&raw)?.into_iter().chain(others).collect())
}

/// For tables that no longer follow from them.
pub fn remove_logs(dir: &Path) -> io::Result<()> {
    for path in all_files(dir)? {
        if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }?;
    }
    remove_if_empty(dir);
    Ok(())
}

pub fn remove_if_empty(dir: &Path) {
    let raw = dir.join(RAW_DIR);
    for folder in [raw.join(files::WARNED_DIR), raw.join(files::ROLL_CALL_DIR), raw] {
        let _ = fs::remove_dir(folder);
    }
}

/// Whether merging the logs of `dir` would not fill the disk of `place`.
pub fn has_room_for_tables(dir: &Path, place: &Path) -> bool {
    Inventory::of(dir).ok().is_none_or(|inventory| inventory.has_room_for_tables(place))
}

/// Whether a process still writes its log in this node-local folder.
pub fn is_being_written(local: &Path) -> bool {
    files::list(local).is_ok_and(|paths| !living(&paths).is_empty())
}

/// Where `record` notes how the launcher ended by itself.
pub fn status_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join("exit-status")
}

/// What that note has in place of a status, if `--hang-timeout` ended the job.
pub const TIMED_OUT: &str = "timed out";

/// Where `record --emulate` leaves its mark.
pub fn emulation_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join(files::EMULATION_NOTE)
}

/// Where `record --local` notes the folder that it chose.
pub fn local_dir_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join(files::LOCAL_DIR_NOTE)
}

pub fn noted_local_dir(dir: &Path) -> Option<PathBuf> {
    fs::read(local_dir_note(dir)).ok().map(|path| OsString::from_vec(path).into())
}

/// Packs the logs of processes that have exited, if there are many. One with an open file stays:
/// on another host, it may be alive without our knowing. A failure only leaves logs loose.
pub(crate) fn pack_finished(dir: &Path) {
    let raw = dir.join(RAW_DIR);
    let all = files::list(&raw).unwrap_or_default();
    let is_finished = |path: &PathBuf| has_kind(path, LOG) || has_kind(path, RING);
    let processes = all.chunk_by(|a, b| a.file_stem() == b.file_stem());
    let logs = Vec::from_iter(processes.filter(|paths| paths.iter().all(is_finished)));
    if logs.len() > MOST_FILES {
        logs.par_chunks(logs.len().div_ceil(MOST_FILES).max(LEAST_IN_PACK)).for_each(|logs| {
            let paths = logs.concat();
            if pack::write(&paths, &raw).is_ok() {
                let _ = paths.iter().try_for_each(fs::remove_file);
            }
        });
    }
}

/// The logs of ended processes on this host's own disk, of which the trace now has a copy.
pub(crate) struct Copied {
    pub pack: OsString,
    pub dir: PathBuf,
    paths: Vec<PathBuf>,
}

impl Copied {
    /// `None` if there are none. Of the ranks of one `job` on a host, only the first writes the pack.
    pub fn from(source: &Path, dir: &Path, job: Option<&str>) -> Result<Option<Self>, TraceError> {
        let raw = dir.join(RAW_DIR);
        if matches!((source.canonicalize(), raw.canonicalize()), (Ok(a), Ok(b)) if a == b) {
            return Ok(None);
        }
        let _lock = Lock::take(&source.join(COPY_LOCK));
        let mut paths = files::list(source).map_err(|cause| TraceError::read(source, cause))?;
        let living = living(&paths);
        paths.retain(|path| {
            !has_kind(path, files::PACK) && !living.contains(&path.with_extension(OPEN))
        });
        let failed = |cause| TraceError::write(&raw, cause);
        if paths.is_empty() {
            return Ok(None);
        }
        let pack = pack::name(&paths).map_err(failed)?;
        let receipt = job.map(|job| format!("{job} {pack}"));
        let is_noted =
            receipt.is_some() && fs::read_to_string(source.join(RECEIPT)).ok() == receipt;
        if !is_noted || !raw.join(&pack).exists() {
            pack::write(&paths, &raw).map_err(failed)?;
            let _ = receipt.map(|text| fs::write(source.join(RECEIPT), text));
        }
        Ok(Some(Self { pack: pack.into(), dir: source.to_owned(), paths }))
    }

    pub fn remove_originals(&self) {
        let _lock = Lock::take(&self.dir.join(COPY_LOCK));
        self.paths.iter().for_each(|path| drop(fs::remove_file(path)));
        let _ = fs::remove_file(self.dir.join(RECEIPT));
    }
}

/// Moves the logs of ended processes from a node-local folder into the trace. Returns how many files.
pub fn gather(from: &Path, dir: &Path) -> Result<usize, TraceError> {
    let mut moved = 0;
    for source in [from.to_owned(), from.join(RAW_DIR)] {
        if let Some(copied) = Copied::from(&source, dir, None)? {
            copied.remove_originals();
            moved += copied.paths.len();
        }
    }
    Ok(moved)
}
