//! Unpacks the embedded files: the tracer where every node can load it, and the race detector.

use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Result, anyhow};
use rankscope_outputs::temporary::TempFolder;
use rustix::fs::{StatVfsMountFlags, statvfs};

use crate::cache;

const LIBRARY: &[u8] = include_bytes!(env!("RANKSCOPE_TRACER_LIBRARY"));
const CLOCKS: &[u8] = include_bytes!(env!("RANKSCOPE_CLOCKS_LIBRARY"));

pub struct Unpacked {
    pub path: PathBuf,
    /// It lies in a temporary folder, which other hosts will not see.
    pub this_host_only: bool,
}

/// Tries the user's cache, then the trace folder, then a private temporary folder.
pub fn unpack(trace_dir: Option<&Path>) -> Result<Unpacked> {
    let mut failures = Vec::new();
    let private = private_dir();
    for dir in cache::root().as_deref().into_iter().chain(trace_dir).chain([private.as_path()]) {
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

impl Unpacked {
    /// The library with the virtual clocks, beside the tracer.
    pub fn add_clocks(&self) -> Result<PathBuf> {
        let dir = self.path.parent().unwrap_or(&self.path);
        write_once(dir, "librankscope-clocks", "so", CLOCKS).map_err(|cause| {
            anyhow!("{}: cannot write there: {cause}\nfix: set XDG_CACHE_HOME to a folder that you can write", dir.display())
        })
    }
}

/// For a file that only this host's compiler reads.
pub fn unpack_for_compiler(extension: &str, contents: &[u8]) -> Result<PathBuf> {
    let write = |dir: &Path| write_once(dir, "detector", extension, contents);
    let cached = cache::root().and_then(|dir| write(&dir).ok());
    let private = private_dir();
    cached.map_or_else(|| create_private(&private).and_then(|()| write(&private)), Ok).map_err(|cause| {
        anyhow!(
            "cannot unpack the race detector ({}: {cause})\nfix: set XDG_CACHE_HOME to a folder that you can write",
            private.display()
        )
    })
}

fn private_dir() -> PathBuf {
    env::temp_dir().join(format!("rankscope-{}", rustix::process::getuid().as_raw()))
}

/// Code from a folder that someone else controls must never be preloaded.
fn create_private(dir: &Path) -> io::Result<()> {
    let _ = fs::DirBuilder::new().mode(0o700).create(dir);
    let found = fs::symlink_metadata(dir)?;
    let ours = found.is_dir()
        && found.uid() == rustix::process::getuid().as_raw()
        && found.mode() & 0o022 == 0;
    if !ours {
        return Err(io::Error::other("it is not a private folder of yours"));
    }
    cache::make_private(dir);
    Ok(())
}

fn unpack_into(dir: &Path) -> io::Result<PathBuf> {
    if dir.as_os_str().as_encoded_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return Err(io::Error::other("LD_PRELOAD cannot hold a space, a colon or a dollar sign"));
    }
    fs::create_dir_all(dir)?;
    if statvfs(dir)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("it is mounted noexec"));
    }
    write_once(dir, "librankscope", "so", LIBRARY)
}

/// Named by its contents, so that another version never replaces one that is in use.
fn write_once(dir: &Path, stem: &str, extension: &str, contents: &[u8]) -> io::Result<PathBuf> {
    let (version, hash) = (env!("CARGO_PKG_VERSION"), crc32fast::hash(contents));
    let path = dir.join(format!("{stem}-{version}-{hash:08x}.{extension}"));
    if fs::read(&path).is_ok_and(|bytes| bytes == contents) {
        return Ok(path);
    }
    let folder = TempFolder::new_in(dir, ".unpacking-")?;
    let draft = folder.path().join(stem);
    fs::write(&draft, contents)?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
    fs::rename(draft, &path)?;
    Ok(path)
}
