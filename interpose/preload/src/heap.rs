//! The tracer's own heap. The program's `malloc` may be locked by the code that a signal handler
//! interrupted, or damaged by the fault that the handler reports.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use dlmalloc::Dlmalloc;
use rankscope_guest::os::{in_forked_children, lock, page_bytes, shielded};

struct Heap;

#[global_allocator]
static ALLOCATOR: Heap = Heap;
static HEAP: Mutex<Dlmalloc<Pages>> = Mutex::new(Dlmalloc::new_with_allocator(Pages));
/// Another thread was using the heap when this process was forked.
static IS_LOST: AtomicBool = AtomicBool::new(false);

/// Straight from the kernel. MPI libraries hook `mmap` and `munmap`, and a hook may need a lock of
/// the code that a sample has interrupted.
struct Pages;

// SAFETY: each region is a new mapping, of which only what the heap gives up is unmapped.
unsafe impl dlmalloc::Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new mapping.
        match unsafe {
            libc::syscall(libc::SYS_mmap, 0_usize, size, protection, flags, -1, 0_usize)
        } {
            -1 => (null_mut(), 0, 0),
            start => (start as *mut u8, size, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, start: *mut u8, old_size: usize, new_size: usize) -> bool {
        self.free(start.wrapping_add(new_size), old_size - new_size)
    }

    fn free(&self, start: *mut u8, size: usize) -> bool {
        // SAFETY: the heap is done with these pages.
        unsafe { libc::syscall(libc::SYS_munmap, start as usize, size) == 0 }
    }

    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        page_bytes()
    }
}

pub fn recover_heap_in_forked_children() {
    extern "C" fn forked() {
        IS_LOST.fetch_or(HEAP.try_lock().is_err(), Relaxed);
    }
    in_forked_children(forked);
}

fn with_heap<T>(work: impl FnOnce(&mut Dlmalloc<Pages>) -> T) -> Option<T> {
    (!IS_LOST.load(Relaxed)).then(|| shielded(|| work(&mut lock(&HEAP))))
}

/// Small blocks are rounded up to a power of two, and wait here when they are freed. Taking one
/// needs no lock, and so spares the system calls that hold signals back.
static SPARE: [[AtomicPtr<u8>; 16]; 14] = [const { [const { AtomicPtr::new(null_mut()) }; _] }; _];
const SMALL_ALIGN: usize = 16;

/// The layout that the heap sees, and the places for spare blocks of it.
fn rounded(layout: Layout) -> (Layout, &'static [AtomicPtr<u8>]) {
    let size = layout.size().max(SMALL_ALIGN).next_power_of_two();
    let spare = SPARE.get(size.ilog2() as usize).filter(|_| layout.align() <= SMALL_ALIGN);
    let small = spare.zip(Layout::from_size_align(size, SMALL_ALIGN).ok());
    small.map_or((layout, &[]), |(spare, layout)| (layout, spare))
}

// SAFETY: a block serves only layouts that round to its own. It goes back only to the heap that it
// came from, and once that is lost, nowhere.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (layout, spare) = rounded(layout);
        let filled = spare.iter().filter(|place| !place.load(Relaxed).is_null());
        let reused =
            filled.map(|place| place.swap(null_mut(), Acquire)).find(|block| !block.is_null());
        // SAFETY: the layout is valid.
        reused.unwrap_or_else(|| unsafe {
            with_heap(|heap| heap.malloc(layout.size(), layout.align()))
                .unwrap_or_else(|| System.alloc(layout))
        })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        let (layout, spare) = rounded(layout);
        let mut empty = spare.iter().filter(|place| place.load(Relaxed).is_null());
        if !empty.any(|place| place.compare_exchange(null_mut(), memory, Release, Relaxed).is_ok())
        {
            // SAFETY: the caller got the memory from `alloc`, with this layout.
            with_heap(|heap| unsafe { heap.free(memory, layout.size(), layout.align()) });
        }
    }
}
