//! The embedded tracer, unpacked where every node can load it.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow};
use rustix::fs::{StatVfsMountFlags, statvfs};

const LIBRARY: &[u8] = include_bytes!(env!("RANKSCOPE_TRACER_LIBRARY"));

pub struct Unpacked {
    pub path: PathBuf,
    /// It lies in a temporary folder, which other hosts will not see.
    pub this_host_only: bool,
}

pub fn cache_dir() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(
        absolute("XDG_CACHE_HOME")
            .or_else(|| Some(absolute("HOME")?.join(".cache")))?
            .join("rankscope"),
    )
}

/// Tries the user's cache, then the trace folder, then a private temporary folder.
pub fn unpack(trace_dir: Option<&Path>) -> Result<Unpacked> {
    let mut failures = Vec::new();
    let private = env::temp_dir().join(format!("rankscope-{}", rustix::process::getuid().as_raw()));
    for dir in cache_dir().as_deref().into_iter().chain(trace_dir).chain([private.as_path()]) {
        let this_host_only = dir == private;
        match if this_host_only { create_private(dir) } else { Ok(()) }
            .and_then(|()| unpack_into(dir))
        {
            Ok(path) => return Ok(Unpacked { path, this_host_only }),
            Err(cause) => failures.push(format!("{}: {cause}", dir.display())),
        }
    }
    Err(anyhow!(
        "cannot unpack the tracer library ({})\nfix: set XDG_CACHE_HOME to a folder that you can write and all nodes can read",
        failures.join("; ")
    ))
}

/// Code from a folder that someone else controls must never be preloaded.
fn create_private(dir: &Path) -> io::Result<()> {
    let _ = fs::DirBuilder::new().mode(0o700).create(dir);
    let found = fs::symlink_metadata(dir)?;
    let ours = found.is_dir()
        && found.uid() == rustix::process::getuid().as_raw()
        && found.mode() & 0o022 == 0;
    if ours { Ok(()) } else { Err(io::Error::other("it is not a private folder of yours")) }
}

fn unpack_into(dir: &Path) -> io::Result<PathBuf> {
    if dir.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a space, a colon or a dollar sign"));
    }
    fs::create_dir_all(dir)?;
    if statvfs(dir)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    // Named by its contents, so that another version never replaces one that a job has loaded.
    let path = dir.join(format!(
        "librankscope-{}-{:08x}.so",
        env!("CARGO_PKG_VERSION"),
        crc32fast::hash(LIBRARY)
    ));
    if fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY) {
        return Ok(path);
    }
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(LIBRARY)?;
    file.as_file().set_permissions(fs::Permissions::from_mode(0o755))?;
    file.persist(&path)?;
    Ok(path)
}
