//! The user's cache, which no one else may read: its tables say as much as the traces do.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// It is made if it can be; whoever writes there reports the failure.
pub fn root() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
    Some(caches.join("rankscope")).inspect(|dir| make_private(dir))
}

pub fn folder(name: &str) -> Option<PathBuf> {
    Some(root()?.join(name)).inspect(|dir| make_private(dir))
}

/// Also closes a folder of the user's that an older version left open.
pub fn make_private(dir: &Path) {
    let _ = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    if let Ok(found) = fs::metadata(dir)
        && found.is_dir()
        && found.uid() == rustix::process::geteuid().as_raw()
        && found.mode() & 0o077 != 0
    {
        let _ = fs::set_permissions(dir, Permissions::from_mode(found.mode() & !0o077));
    }
}
