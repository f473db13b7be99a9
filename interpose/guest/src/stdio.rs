//! Looks into the C library's streams. These fields are part of its ABI, since `putc_unlocked` and
//! the like are compiled into programs.
#![allow(unsafe_code)]

use std::ffi::c_int;

const IN_BACKUP: c_int = 0x100;
const IS_FILE: c_int = 0x2000;
const LOCKED_BY_CALLER: c_int = 0x8000;

#[repr(C)]
struct Fields {
    flags: c_int,
    read_next: usize,
    read_end: usize,
    read_start: usize,
    write_start: usize,
    write_next: usize,
    write_end: usize,
    _buffers_and_markers: [usize; 6],
    next_stream: *mut Fields,
    descriptor: c_int,
}

unsafe extern "C" {
    fn flockfile(stream: *mut Fields);
    fn ftrylockfile(stream: *mut Fields) -> c_int;
    fn funlockfile(stream: *mut Fields);
    fn _IO_list_lock();
    fn _IO_list_unlock();
    fn _IO_iter_begin() -> *mut Fields;
    static mut stdin: usize;
    static mut stdout: usize;
}

/// A `FILE` that is open.
#[derive(Clone, Copy)]
pub struct File(*mut Fields);

macro_rules! field {
    ($file:expr, $name:ident) => {
        // SAFETY: the stream is open. Another thread may change the field, but any value is valid.
        unsafe { (&raw const (*$file.0).$name).read_volatile() }
    };
}

/// A stream's buffer at one moment.
#[derive(Clone, Copy, Default)]
pub struct Buffer {
    /// Bytes that the kernel has yet to get.
    pub pending: usize,
    /// Bytes that the program has yet to get; `None` while it reads what it has pushed back.
    pub unread: Option<usize>,
    read_next: usize,
    read_end: usize,
    read_start: usize,
}

impl Buffer {
    /// How much the program has read since then, if the buffer was filled once at most.
    pub fn read_since(&self, before: &Self) -> usize {
        let Some(unread) = self.unread.and(before.unread) else { return 0 };
        match self.read_next.checked_sub(before.read_next) {
            Some(bytes) if self.read_end == before.read_end => bytes,
            _ => unread + self.read_next.saturating_sub(self.read_start),
        }
    }
}

/// Keeps other threads from a stream, also until an exception or a cancellation passes.
pub struct Locked(File);

impl Drop for Locked {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this thread has locked it.
        unsafe { funlockfile(self.0.0) }
    }
}

impl File {
    /// # Safety
    /// The address must be null, or that of a stream that stays open while this is used.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Option<Self> {
        (address != 0).then_some(Self(address as *mut Fields))
    }

    pub fn standard_input() -> usize {
        // SAFETY: reads a pointer, as the C library is about to.
        unsafe { stdin }
    }

    pub fn standard_output() -> usize {
        // SAFETY: as above.
        unsafe { stdout }
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0 as usize
    }

    /// Negative for a stream in memory, or with the program's own functions.
    #[inline(always)]
    pub fn descriptor(self) -> c_int {
        if field!(self, flags) & IS_FILE != 0 { field!(self, descriptor) } else { -1 }
    }

    #[inline(always)]
    pub fn buffer(self) -> Buffer {
        let (read_next, read_end) = (field!(self, read_next), field!(self, read_end));
        let is_in_backup = field!(self, flags) & IN_BACKUP != 0;
        Buffer {
            pending: field!(self, write_next).saturating_sub(field!(self, write_start)),
            unread: (!is_in_backup).then_some(read_end.saturating_sub(read_next)),
            read_next,
            read_end,
            read_start: field!(self, read_start),
        }
    }

    /// Whether the buffer has the room for a write, or the bytes for a read.
    #[inline(always)]
    pub fn serves(self, is_write: bool, bytes: usize) -> bool {
        match is_write {
            true => field!(self, write_next) + bytes <= field!(self, write_end),
            false => field!(self, read_next) + bytes <= field!(self, read_end),
        }
    }

    /// Takes the lock that `fputs` and the like take, unless the program has turned that off.
    #[inline(always)]
    pub fn lock(self) -> Option<Locked> {
        (field!(self, flags) & LOCKED_BY_CALLER == 0).then(|| {
            // SAFETY: the stream is open.
            unsafe { flockfile(self.0) };
            Locked(self)
        })
    }

    /// Visits each stream on a descriptor that no other thread is using. It waits for the lock that
    /// `exit` and `fflush(NULL)` wait for.
    pub fn for_each(mut visit: impl FnMut(Self)) {
        // SAFETY: no stream leaves the list while that is locked, and each is unlocked only if it
        // was locked here.
        unsafe {
            _IO_list_lock();
            let mut next = Self::at(_IO_iter_begin() as usize);
            while let Some(file) = next {
                if file.descriptor() >= 0 && ftrylockfile(file.0) == 0 {
                    let _locked = Locked(file);
                    visit(file);
                }
                next = Self::at((*file.0).next_stream as usize);
            }
            _IO_list_unlock();
        }
    }
}
