//! Files that cannot harm the program: no `SIGBUS`, no `SIGXFSZ`, no write to a reused descriptor.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, compiler_fence};
use std::{io, ptr, slice};

use rankscope_rawlog::Page;
use rankscope_rawlog::block::{BLOCK_BYTES, HEADER_BYTES, Header, LENGTH_OFFSET};

/// Never closed, since the program may have closed the descriptor and be using its number.
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: (u64, u64),
}

impl GuardedFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = OpenOptions::new().read(true).write(true).create_new(true).open(path)?;
        // Out of the way of a closed standard stream, and of the low numbers that programs pick.
        // SAFETY: duplicating an open descriptor gives one that nothing else owns.
        unsafe {
            if let high @ 0.. = libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200) {
                file = File::from_raw_fd(high);
            }
        }
        let metadata = file.metadata()?;
        Ok(Self { file: ManuallyDrop::new(file), identity: (metadata.dev(), metadata.ino()) })
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if !self
            .file
            .metadata()
            .is_ok_and(|metadata| (metadata.dev(), metadata.ino()) == self.identity)
        {
            return Err(io::Error::other("the program closed the tracer's file"));
        }
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: `limit` is writable.
        unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
        if offset + bytes.len() as u64 > limit.rlim_cur {
            return Err(io::Error::other("the limit on file sizes (ulimit -f) is reached"));
        }
        self.file.write_all_at(bytes, offset)
    }

    pub fn sync(&self) {
        let _ = self.file.sync_data();
    }

    /// Shows readers that the process is alive. The lock ends with it, and no child inherits it.
    pub fn hold_lock(&self) {
        // SAFETY: `flock` is plain integers, and zeros mean the whole file.
        unsafe {
            let mut lock: libc::flock = mem::zeroed();
            lock.l_type = libc::F_WRLCK as _;
            libc::fcntl(self.file.as_raw_fd(), libc::F_SETLK, &lock);
        }
    }

    /// Other hosts may read this file system, and see a mapping only once it is synced.
    pub fn may_be_shared(&self) -> bool {
        const ZFS: libc::c_long = 0x2fc1_2fc1;
        let local = [
            libc::EXT4_SUPER_MAGIC,
            libc::XFS_SUPER_MAGIC,
            libc::BTRFS_SUPER_MAGIC,
            libc::TMPFS_MAGIC,
            libc::OVERLAYFS_SUPER_MAGIC,
            ZFS,
        ];
        // SAFETY: `statfs` is plain integers, and the call only fills it in.
        unsafe {
            let mut about: libc::statfs = mem::zeroed();
            libc::fstatfs(self.file.as_raw_fd(), &mut about) != 0 || !local.contains(&about.f_type)
        }
    }

    /// Maps the block at `offset`, which no other `MappedBlock` may cover.
    pub fn map_block(&self, offset: u64) -> io::Result<MappedBlock> {
        // Written first, so that a full disk is an error here and not a signal later.
        self.write_at(&vec![0; BLOCK_BYTES], offset)?;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping of bytes that the file has.
        match unsafe {
            libc::mmap(
                ptr::null_mut(),
                BLOCK_BYTES,
                protection,
                libc::MAP_SHARED,
                self.file.as_raw_fd(),
                offset as i64,
            )
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(MappedBlock(BlockView(start as usize))),
        }
    }
}

/// The writer's handle on an open block, whose bytes outlive a killed process. Never unmapped.
pub struct MappedBlock(BlockView);

/// Lets another thread sync or copy the block.
#[derive(Clone, Copy)]
pub struct BlockView(usize);

impl BlockView {
    #[inline(always)]
    fn length(&self) -> &AtomicU32 {
        // SAFETY: the word is mapped for good, aligned, and only accessed atomically.
        unsafe { AtomicU32::from_ptr((self.0 + LENGTH_OFFSET) as *mut u32) }
    }

    pub fn sync(self) {
        // SAFETY: the range is a whole mapping.
        unsafe { libc::msync(self.0 as *mut _, BLOCK_BYTES, libc::MS_SYNC) };
    }

    /// The header and the committed payload. The writer may be running, as for any outside reader.
    pub fn copy(self) -> Option<(Header, Vec<u8>)> {
        let length = (self.length().load(Acquire) as usize).min(BLOCK_BYTES - HEADER_BYTES);
        // SAFETY: the bytes are mapped, and any value that is read is a valid `u8`.
        let byte = |at| unsafe { ((self.0 + at) as *const u8).read_volatile() };
        let mut bytes: Vec<u8> = (0..HEADER_BYTES + length).map(byte).collect();
        Some((Header::parse(&bytes)?, bytes.split_off(HEADER_BYTES)))
    }
}

impl MappedBlock {
    pub fn view(&self) -> BlockView {
        self.0
    }

    /// Empties the block before it gets its new header, so that it is valid at every moment.
    pub fn reset(&mut self, header: Option<Header>) {
        self.commit(0);
        let bytes = header.map_or([0; HEADER_BYTES], |header| header.to_bytes());
        for part in [0..LENGTH_OFFSET, LENGTH_OFFSET + 4..HEADER_BYTES] {
            // SAFETY: the header is mapped, and only this handle writes to it.
            unsafe {
                ptr::copy_nonoverlapping(
                    bytes[part.clone()].as_ptr(),
                    (self.0.0 + part.start) as *mut u8,
                    part.len(),
                )
            };
        }
    }
}

impl Page for MappedBlock {
    #[inline(always)]
    fn payload(&mut self) -> &mut [u8] {
        // SAFETY: the block is mapped for good, and only this handle writes to it.
        unsafe {
            slice::from_raw_parts_mut(
                (self.0.0 + HEADER_BYTES) as *mut u8,
                BLOCK_BYTES - HEADER_BYTES,
            )
        }
    }

    #[inline(always)]
    fn commit(&mut self, length: usize) {
        self.0.length().store(length as u32, Release);
        // Bytes past a shortened length must not be overwritten before it is stored.
        compiler_fence(SeqCst);
    }
}
