//! Files that cannot harm the program: no `SIGBUS`, no `SIGXFSZ`, no write to a reused descriptor.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io;
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use super::out_of_the_way;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileSystem {
    /// It overwrites in place, so a mapping of bytes that were written once cannot fault.
    InPlace,
    /// It needs new space for each change.
    CopyOnWrite,
    /// Other hosts may read it, and see only what was synced. A mapping faults when the quota is
    /// reached, when the server drops the client, or when another host removes the file.
    Shared,
}

/// Never closed, since the program may have closed the descriptor and be using its number.
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl GuardedFile {
    pub fn create(path: &Path, mode: u32) -> io::Result<Self> {
        let file =
            OpenOptions::new().read(true).write(true).create_new(true).mode(mode).open(path)?;
        let file = File::from(out_of_the_way(file.into()));
        let metadata = file.metadata()?;
        Ok(Self { file: ManuallyDrop::new(file), identity: (metadata.dev(), metadata.ino()) })
    }

    fn checked(&self) -> io::Result<&File> {
        match self.file.metadata() {
            Ok(metadata) if (metadata.dev(), metadata.ino()) == self.identity => Ok(&self.file),
            _ => Err(io::Error::other("the program closed the tracer's file")),
        }
    }

    pub fn descriptor(&self) -> io::Result<RawFd> {
        self.checked().map(File::as_raw_fd)
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        if offset + bytes.len() as u64 > limit.rlim_cur {
            return Err(io::Error::other("the limit on file sizes (ulimit -f) is reached"));
        }
        self.checked()?.write_all_at(bytes, offset)
    }

    pub fn read_at(&self, length: usize, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.checked()?.read_exact_at(&mut bytes, offset).map(|()| bytes)
    }

    pub fn truncate(&self, length: u64) -> io::Result<()> {
        self.checked()?.set_len(length)
    }

    pub fn sync(&self) {
        let _ = self.checked().and_then(File::sync_data);
    }

    pub fn file_system(&self) -> FileSystem {
        FileSystem::of(&self.file)
    }
}

impl FileSystem {
    pub fn of(file: &File) -> Self {
        const ZFS: libc::c_long = 0x2fc1_2fc1;
        // SAFETY: `statfs` is plain integers, and the call only fills it in.
        let about = unsafe {
            let mut about: libc::statfs = mem::zeroed();
            libc::fstatfs(file.as_raw_fd(), &mut about);
            about
        };
        match about.f_type {
            libc::EXT4_SUPER_MAGIC | libc::XFS_SUPER_MAGIC | libc::TMPFS_MAGIC => {
                FileSystem::InPlace
            }
            // An overlay has the figures of the system under it, and btrfs counts no inodes.
            libc::OVERLAYFS_SUPER_MAGIC if about.f_files > 0 => FileSystem::InPlace,
            libc::OVERLAYFS_SUPER_MAGIC | libc::BTRFS_SUPER_MAGIC | ZFS => FileSystem::CopyOnWrite,
            _ => FileSystem::Shared,
        }
    }
}
