//! Reading through pointers that may be wrong, without a fault.
#![allow(unsafe_code)]

use crate::os::{Errno, thread_id};

/// No processor's page is smaller.
const PAGE_BYTES: usize = 4096;

/// Each is for one look at one thread, since it remembers what it has read.
pub trait Memory {
    /// `None` if any of the bytes cannot be read.
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()>;

    #[inline]
    fn word(&mut self, address: usize) -> Option<usize> {
        let mut bytes = [0; 8];
        self.read(address, &mut bytes).map(|()| usize::from_ne_bytes(bytes))
    }
}

/// For what the calling thread itself keeps alive, such as its stack. It asks the kernel once about
/// each page, and is safe in a signal handler.
#[derive(Default)]
pub struct Probed {
    readable_pages: [usize; 32],
}

impl Probed {
    fn is_readable(&mut self, page: usize) -> bool {
        let known = &mut self.readable_pages[page % 32];
        if *known != page {
            const NO_ACTION: isize = -1;
            // SAFETY: the kernel reads the set before it rejects the action, and changes nothing.
            unsafe {
                libc::syscall(
                    libc::SYS_rt_sigprocmask,
                    NO_ACTION,
                    page * PAGE_BYTES,
                    0_usize,
                    8_usize,
                )
            };
            *known = if Errno::of_this_thread().get() == libc::EINVAL { page } else { *known };
        }
        page != 0 && *known == page
    }
}

impl Memory for Probed {
    #[inline]
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        let last = address.checked_add(into.len().max(1) - 1)?;
        (address / PAGE_BYTES..=last / PAGE_BYTES).all(|page| self.is_readable(page)).then(|| {
            // SAFETY: the pages are readable, and any bytes are valid.
            unsafe { (address as *const u8).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) }
        })
    }
}

/// For what another thread may free at any moment. The kernel copies it, a piece at a time.
pub struct Copied {
    /// Its number, and its bytes.
    pieces: Vec<(usize, [u8; PIECE_BYTES])>,
}

const PIECE_BYTES: usize = 2048;
const PIECES: usize = 16;

impl Default for Copied {
    fn default() -> Self {
        Self { pieces: vec![(0, [0; _]); PIECES] }
    }
}

impl Copied {
    /// Makes it fit for another look.
    pub fn forget(&mut self) {
        self.pieces.iter_mut().for_each(|piece| piece.0 = 0);
    }

    fn piece(&mut self, number: usize) -> Option<&[u8; PIECE_BYTES]> {
        let (known, bytes) = &mut self.pieces[number % PIECES];
        if *known != number {
            let part = |start: usize| libc::iovec { iov_base: start as _, iov_len: PIECE_BYTES };
            let [to, from] = [bytes.as_mut_ptr() as usize, number * PIECE_BYTES].map(part);
            // SAFETY: `to` describes `bytes`, and the kernel checks the other.
            let copied = unsafe { libc::process_vm_readv(thread_id(), &to, 1, &from, 1, 0) };
            *known = if copied == PIECE_BYTES as isize { number } else { 0 };
        }
        (number != 0 && *known == number).then_some(bytes)
    }
}

impl Memory for Copied {
    fn read(&mut self, mut address: usize, mut into: &mut [u8]) -> Option<()> {
        while !into.is_empty() {
            let rest = &self.piece(address / PIECE_BYTES)?[address % PIECE_BYTES..];
            let part = into.split_off_mut(..rest.len().min(into.len()))?;
            part.copy_from_slice(&rest[..part.len()]);
            address = address.checked_add(part.len())?;
        }
        Some(())
    }
}

/// Empty for a null pointer.
///
/// # Safety
/// Any other must be a C string that outlives the result.
pub unsafe fn c_text<'a>(start: *const std::ffi::c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { std::ffi::CStr::from_ptr(start) }.to_bytes() }
}
