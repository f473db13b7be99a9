//! The files of one process, which share a name and differ in their extension.

use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The folder of the logs, inside the trace folder.
pub const RAW_DIR: &str = "raw";
/// Inside it: an empty file for each job that the tracer has warned.
pub const WARNED_DIR: &str = ".warned";
/// Inside it too: a folder for each job, in which its instrumented ranks find each other.
pub const ROLL_CALL_DIR: &str = ".instrumented";
/// Inside it too: the folder that `record --local` chose.
pub const LOCAL_DIR_NOTE: &str = "local-dir";
/// Inside it too: the mark of `record --emulate`.
pub const EMULATION_NOTE: &str = "emulated";
/// Beside it: the description of the tables.
pub const META_FILE: &str = "meta.json";
/// Finished blocks, appended.
pub const LOG: &str = "rslog";
/// The heartbeats, and the blocks being written. Removed when the process exits normally.
pub const OPEN: &str = "rsopen";
/// Finished blocks that overwrite the oldest ones, when only the latest part or totals are kept.
pub const RING: &str = "rsring";
/// A tar file of many processes' files, which the collector makes.
pub const PACK: &str = "rspack";
/// Left, alone, by a process that used MPI without passing through the tracer.
pub const BYPASSED: &str = "rsbypassed";

/// The tracer's files in `dir`, sorted. A missing folder has none.
pub fn list(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(dir) {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => return Ok(Vec::new()),
        other => other?,
    };
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    // Copies made on macOS come with `._NAME` files beside the real ones.
    paths.retain(|path| !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| [LOG, OPEN, RING, PACK, BYPASSED].iter().any(|kind| has_kind(path, kind)));
    paths.sort();
    Ok(paths)
}

pub fn has_logs(trace_dir: &Path) -> bool {
    list(&trace_dir.join(RAW_DIR))
        .is_ok_and(|paths| paths.iter().any(|path| !has_kind(path, BYPASSED)))
}

pub fn has_kind(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found == extension)
}

/// Moves a private file into `dir`, which may be on another file system, and makes it as readable as
/// that. It appears there whole or not at all.
pub fn move_into(path: &Path, dir: &Path) -> io::Result<()> {
    let target = dir.join(path.file_name().unwrap_or_default());
    fs::create_dir_all(dir)?;
    if fs::rename(path, &target).is_ok() {
        let mode = dir.metadata()?.permissions().mode() & 0o666;
        return fs::set_permissions(target, fs::Permissions::from_mode(mode));
    }
    let mut partial = target.clone().into_os_string();
    partial.push(".partial");
    let copy = || {
        let mut copy = fs::File::create(&partial)?;
        io::copy(&mut fs::File::open(path)?, &mut copy)?;
        copy.sync_all()?;
        fs::rename(&partial, &target)
    };
    copy().inspect_err(|_| drop(fs::remove_file(&partial)))?;
    fs::remove_file(path)
}
