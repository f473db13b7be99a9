//! What the detector needs of the processor, the C library and the kernel.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::arch::asm;
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::OnceLock;

use libc::dl_phdr_info;

pub const PAGE: usize = 4096;

/// Goes around the program's allocator, which may be instrumented, and around our own `free`.
struct OwnHeap;

#[global_allocator]
static HEAP: OwnHeap = OwnHeap;

unsafe extern "C" {
    fn __libc_memalign(alignment: usize, bytes: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

// SAFETY: these are the C library's own allocator.
unsafe impl GlobalAlloc for OwnHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe { __libc_memalign(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { __libc_free(block) }
    }
}

#[inline(always)]
pub fn stack_pointer() -> usize {
    let pointer;
    // SAFETY: reads a register.
    unsafe { asm!("mov {}, rsp", out(reg) pointer, options(nomem, nostack, preserves_flags)) };
    pointer
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: every thread has an `errno`.
    unsafe {
        let errno = libc::__errno_location();
        let (saved, result) = (*errno, work());
        *errno = saved;
        result
    }
}

/// Zeroed memory that costs nothing until it is touched.
pub fn reserve(bytes: usize) -> Option<usize> {
    let protection = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping, which overlaps nothing.
    keeping_errno(|| unsafe {
        let start = libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0);
        (start != libc::MAP_FAILED).then(|| {
            libc::madvise(start, bytes, libc::MADV_DONTDUMP);
            libc::madvise(start, bytes, libc::MADV_HUGEPAGE);
            start as usize
        })
    })
}

/// Makes whole pages zero again.
///
/// # Safety
/// They must come from [`reserve`].
pub unsafe fn discard(start: usize, bytes: usize) {
    // SAFETY: up to the caller.
    keeping_errno(|| unsafe { libc::madvise(start as _, bytes, libc::MADV_DONTNEED) });
}

/// For a thread other than the first, this includes its thread-local variables.
pub fn own_stack() -> Range<usize> {
    let (mut attributes, mut start, mut bytes) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut bytes);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start as usize..start as usize + bytes
}

pub fn own_thread() -> usize {
    // SAFETY: has no precondition.
    unsafe { libc::pthread_self() as usize }
}

/// The thread-local variables of the program and its start-up libraries end where the thread's
/// descriptor begins. The first call must come from the first thread, at start-up.
pub fn own_thread_locals() -> Range<usize> {
    unsafe extern "C" fn add(info: *mut dl_phdr_info, _: usize, lowest: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `lowest` is the variable below.
        let (block, lowest) = unsafe { ((*info).dlpi_tls_data as usize, &mut *lowest.cast()) };
        if block != 0 {
            *lowest = block.min(*lowest);
        }
        0
    }
    static BYTES: OnceLock<usize> = OnceLock::new();
    let end = own_thread();
    let bytes = BYTES.get_or_init(|| {
        let mut lowest = end;
        // SAFETY: `lowest` outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut lowest).cast()) };
        end - lowest
    });
    end.saturating_sub(*bytes)..end
}
