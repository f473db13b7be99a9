//! The block that a stream is filling.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, compiler_fence, fence};
use std::{io, ptr, slice};

use rankscope_guest::os::files::GuardedFile;
use rankscope_rawlog::Page;
use rankscope_rawlog::block::{BLOCK_BYTES, HEADER_BYTES, Header, LENGTH_OFFSET};

/// The writer's handle on it. Never unmapped.
pub struct OpenBlock(BlockView);

/// Lets another thread copy the block.
#[derive(Clone, Copy)]
pub struct BlockView(usize);

impl BlockView {
    #[inline(always)]
    fn length(&self) -> &AtomicU32 {
        // SAFETY: the word is mapped for good, aligned, and only accessed atomically.
        unsafe { AtomicU32::from_ptr((self.0 + LENGTH_OFFSET) as *mut u32) }
    }

    /// The header and the committed payload. The writer may be running, and `None` comes back if it
    /// moves on to another block meanwhile.
    pub fn copy(self) -> Option<(Header, Vec<u8>)> {
        // SAFETY: the bytes are mapped, and any value that is read is a valid `u8`.
        let byte = |at| unsafe { ((self.0 + at) as *const u8).read_volatile() };
        let header = || Header::parse(&std::array::from_fn::<_, HEADER_BYTES, _>(byte));
        let before = header()?;
        let length = (self.length().load(Acquire) as usize).min(BLOCK_BYTES - HEADER_BYTES);
        let payload = (HEADER_BYTES..HEADER_BYTES + length).map(byte).collect();
        fence(Acquire);
        (header()?.sequence == before.sequence)
            .then_some((Header { length: length as u32, ..before }, payload))
    }
}

impl OpenBlock {
    /// Its bytes outlive a killed process. No other block may cover `offset`.
    pub fn in_file(file: &GuardedFile, offset: u64) -> io::Result<Self> {
        // Written first, so that a full disk is an error here and not a signal later.
        file.write_at(&vec![0; BLOCK_BYTES], offset)?;
        Self::map(libc::MAP_SHARED, file.descriptor()?, offset)
    }

    pub fn in_memory() -> io::Result<Self> {
        Self::map(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    }

    fn map(flags: c_int, file: c_int, offset: u64) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let offset = offset as i64;
        // SAFETY: a new mapping, of memory or of bytes that the file has.
        match unsafe { libc::mmap(ptr::null_mut(), BLOCK_BYTES, protection, flags, file, offset) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self(BlockView(start as usize))),
        }
    }

    pub fn view(&self) -> BlockView {
        self.0
    }

    /// Empties the block before it gets its new header, so that it is valid at every moment.
    pub fn reset(&mut self, header: Header) {
        self.commit(0);
        let bytes = header.to_bytes();
        for part in [0..LENGTH_OFFSET, LENGTH_OFFSET + 4..HEADER_BYTES] {
            let (start, part) = ((self.0.0 + part.start) as *mut u8, &bytes[part]);
            // SAFETY: the header is mapped, and only this handle writes to it.
            unsafe { start.copy_from_nonoverlapping(part.as_ptr(), part.len()) };
        }
    }
}

impl Page for OpenBlock {
    #[inline(always)]
    fn payload(&mut self) -> &mut [u8] {
        let start = (self.0.0 + HEADER_BYTES) as *mut u8;
        // SAFETY: the block is mapped for good, and only this handle writes to it.
        unsafe { slice::from_raw_parts_mut(start, BLOCK_BYTES - HEADER_BYTES) }
    }

    #[inline(always)]
    fn commit(&mut self, length: usize) {
        self.0.length().store(length as u32, Release);
        // Bytes past a shortened length must not be overwritten before it is stored.
        compiler_fence(SeqCst);
    }
}
