//! The tracer's own heap. The program's `malloc` may be locked by the code that a signal handler
//! interrupted, or damaged by the fault that the handler reports.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};

use dlmalloc::Dlmalloc;
use rankscope_guest::os::{in_forked_children, lock, shielded};

struct Heap;

#[global_allocator]
static ALLOCATOR: Heap = Heap;
static HEAP: Mutex<Dlmalloc> = Mutex::new(Dlmalloc::new());
/// Another thread was using the heap when this process was forked.
static IS_LOST: AtomicBool = AtomicBool::new(false);

pub fn recover_heap_in_forked_children() {
    extern "C" fn forked() {
        IS_LOST.fetch_or(HEAP.try_lock().is_err(), Relaxed);
    }
    in_forked_children(forked);
}

fn with_heap<T>(work: impl FnOnce(&mut Dlmalloc) -> T) -> Option<T> {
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
