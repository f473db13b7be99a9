//! The folder of raw logs: its notes, and packing, gathering and removing what is in it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::{self, LOG, OPEN, RAW_DIR, RING, has_kind};
use rankscope_trace::TraceError;
use rayon::prelude::*;

use crate::logs::{Inventory, is_being_written, pack};

/// Up to this many logs stay loose, and more go into at most this many packs.
const MOST_FILES: usize = 256;
const LEAST_IN_PACK: usize = 512;
/// Beside logs that have been copied into a pack.
const RECEIPT: &str = ".copied";

pub fn has_logs(dir: &Path) -> bool {
    files::list(&dir.join(RAW_DIR))
        .is_ok_and(|paths| paths.iter().any(|path| !has_kind(path, files::BYPASSED)))
}

pub fn is_being_recorded(dir: &Path) -> bool {
    Inventory::of(dir).is_ok_and(|inventory| inventory.is_running())
}

/// The command lines of the processes that used MPI behind the tracer's back.
pub fn bypassers(dir: &Path) -> Vec<String> {
    Inventory::of(dir).map(|inventory| inventory.bypassed).unwrap_or_default()
}

/// For tables that no longer follow from them.
pub fn remove_logs(dir: &Path) -> io::Result<()> {
    let _ = fs::remove_file(status_note(dir));
    let _ = fs::remove_file(emulation_note(dir));
    let _ = fs::remove_dir_all(dir.join(RAW_DIR).join(files::WARNED_DIR));
    let _ = fs::remove_dir_all(dir.join(RAW_DIR).join(files::ROLL_CALL_DIR));
    files::list(&dir.join(RAW_DIR))?.iter().try_for_each(fs::remove_file)
}

/// Where `record` notes how the launcher ended by itself.
pub fn status_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join("exit-status")
}

/// Where `record --emulate` leaves its mark.
pub fn emulation_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join("emulated")
}

/// Where `record --local` notes the folder that it chose.
pub fn local_dir_note(dir: &Path) -> PathBuf {
    dir.join(RAW_DIR).join("local-dir")
}

pub fn noted_local_dir(dir: &Path) -> Option<PathBuf> {
    fs::read(local_dir_note(dir)).ok().map(|path| OsString::from_vec(path).into())
}

/// Packs the logs of processes that have exited, if there are many. One with an open file stays:
/// on another host, it may be alive without our knowing. A failure only leaves logs loose.
pub(crate) fn pack_finished(dir: &Path) {
    let raw = dir.join(RAW_DIR);
    let all = files::list(&raw).unwrap_or_default();
    let is_finished =
        |paths: &&[PathBuf]| paths.iter().all(|it| has_kind(it, LOG) || has_kind(it, RING));
    let logs =
        Vec::from_iter(all.chunk_by(|a, b| a.file_stem() == b.file_stem()).filter(is_finished));
    if logs.len() > MOST_FILES {
        logs.par_chunks(logs.len().div_ceil(MOST_FILES).max(LEAST_IN_PACK)).for_each(|logs| {
            let paths = logs.concat();
            let _ =
                pack::write(&paths, &raw).and_then(|()| paths.iter().try_for_each(fs::remove_file));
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
        if source
            .canonicalize()
            .is_ok_and(|source| raw.canonicalize().is_ok_and(|raw| raw == source))
        {
            return Ok(None);
        }
        let _lock = File::open(source).inspect(|it| drop(it.lock()));
        let mut paths = files::list(source).map_err(|cause| TraceError::read(source, cause))?;
        paths.retain(|path| {
            !has_kind(path, files::PACK) && !is_being_written(&path.with_extension(OPEN))
        });
        let failed = |cause| TraceError::write(&raw, cause);
        if paths.is_empty() {
            return Ok(None);
        }
        let pack = pack::name(&paths).map_err(failed)?;
        let receipt = job.map(|job| format!("{job} {pack}"));
        if receipt.is_none()
            || fs::read_to_string(source.join(RECEIPT)).ok() != receipt
            || !raw.join(&pack).exists()
        {
            pack::write(&paths, &raw).map_err(failed)?;
            let _ = receipt.map(|it| fs::write(source.join(RECEIPT), it));
        }
        Ok(Some(Self { pack: pack.into(), dir: source.to_owned(), paths }))
    }

    pub fn remove_originals(&self) {
        let _lock = File::open(&self.dir).inspect(|it| drop(it.lock()));
        self.paths
            .iter()
            .chain([&self.dir.join(RECEIPT)])
            .for_each(|path| drop(fs::remove_file(path)));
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
