//! Where a name leads.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::inputs::leads_to;

const MOST_LINKS: usize = 40;

#[derive(Clone, PartialEq)]
pub enum Place {
    /// An absolute path without links, so that a link to it stays one. It need not exist.
    Path(PathBuf),
    /// A device, a pipe or an open descriptor, which is written to and never renamed over.
    Stream,
}

impl Place {
    pub fn of(path: &Path) -> io::Result<Self> {
        match fs::metadata(path).map(|found| found.file_type()) {
            Ok(kind) if kind.is_char_device() || kind.is_fifo() => return Ok(Self::Stream),
            Ok(kind) if kind.is_dir() => return path.canonicalize().map(Self::Path),
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let name = path.file_name().ok_or(Errno::NOENT)?;
            let Self::Path(folder) = Self::of(folder_of(&path))? else {
                return Err(Errno::NOTDIR.into());
            };
            match fs::read_link(folder.join(name)) {
                Ok(_) if folder.starts_with("/proc") => return Ok(Self::Stream),
                Ok(target) => path = folder.join(target),
                Err(_) => return Ok(Self::Path(folder.join(name))),
            }
        }
        Err(Errno::LOOP.into())
    }
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The folder itself, or the one in which it would be made.
pub fn nearest_existing(folder: &Path) -> &Path {
    folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."))
}

pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(access(path, Access::WRITE_OK)?)
}

/// Our own standard streams are not opened anew, or what is printed next would land on the output.
pub fn open_stream(path: &Path) -> io::Result<File> {
    for descriptor in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let own = File::from(descriptor.try_clone_to_owned()?);
        if leads_to(path, &own.metadata()?) {
            return Ok(own);
        }
    }
    File::options().append(true).open(path)
}
