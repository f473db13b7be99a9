//! Where each word's history lies. The address space is cut into regions, whose shadows are mapped
//! when they are first needed, so that the program's layout does not matter.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::cell::Cell;
use crate::detector::{self, lock};
use crate::os::{self, PAGE};

pub const WORD: usize = 8;

const SCALE: usize = size_of::<Cell>() / WORD;
const REGION: usize = 1 << 26;
const REGIONS: usize = (1 << 47) / REGION;
/// From this much shadow on, the kernel clears it faster than a loop.
const DISCARD_FROM: usize = 2 << 20;

static SHADOWS: [AtomicUsize; REGIONS] = [const { AtomicUsize::new(0) }; REGIONS];

#[inline(always)]
pub fn existing(address: usize) -> Option<&'static Cell> {
    let shadow = SHADOWS[address / REGION % REGIONS].load(Acquire);
    // SAFETY: a shadow has a cell for each word of its region, and is never unmapped.
    (shadow != 0).then(|| unsafe { &*(shadow as *const Cell).add(address % REGION / WORD) })
}

#[inline(always)]
pub fn created(address: usize) -> Option<&'static Cell> {
    existing(address).or_else(|| create(address))
}

#[cold]
fn create(address: usize) -> Option<&'static Cell> {
    static CREATING: Mutex<()> = Mutex::new(());
    let _alone = lock(&CREATING);
    if existing(address).is_none() {
        match os::reserve(REGION * SCALE) {
            Some(shadow) => SHADOWS[address / REGION % REGIONS].store(shadow, Release),
            None => detector::stop(c"the race detector stopped, since it got no memory for its access histories; later data races are missing"),
        }
    }
    existing(address)
}

/// Drops the history of memory that is about to be used for something else.
pub fn forget(memory: Range<usize>) {
    let mut start = memory.start - memory.start % WORD;
    while start < memory.end {
        let end = memory.end.min((start | (REGION - 1)).saturating_add(1));
        if let Some(first) = existing(start) {
            let first = std::ptr::from_ref(first) as usize;
            let shadow = first..first + (end - start).next_multiple_of(WORD) * SCALE;
            // SAFETY: these are cells of one region.
            unsafe { clear(shadow) };
        }
        start = end;
    }
}

/// # Safety
/// `shadow` must be whole cells.
unsafe fn clear(shadow: Range<usize>) {
    let zero = |part: Range<usize>| {
        // SAFETY: up to the caller.
        let cells = unsafe {
            std::slice::from_raw_parts(part.start as *const Cell, part.len() / size_of::<Cell>())
        };
        cells.iter().for_each(Cell::clear);
    };
    if shadow.len() < DISCARD_FROM {
        return zero(shadow);
    }
    let pages = shadow.start.next_multiple_of(PAGE)..shadow.end - shadow.end % PAGE;
    zero(shadow.start..pages.start);
    zero(pages.end..shadow.end);
    // SAFETY: all shadows come from `reserve`.
    unsafe { os::discard(pages) };
}
