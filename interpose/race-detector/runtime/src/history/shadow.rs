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
            let words = (end - start).div_ceil(WORD);
            // SAFETY: these are cells of one region, and all shadows come from `reserve`.
            unsafe { clear(std::slice::from_raw_parts(first as *const Cell, words)) };
        }
        start = end;
    }
}

/// # Safety
/// The cells must come from [`os::reserve`].
unsafe fn clear(cells: &[Cell]) {
    if size_of_val(cells) < DISCARD_FROM {
        return cells.iter().for_each(Cell::clear);
    }
    let (before, rest) =
        cells.split_at(cells.as_ptr().addr().wrapping_neg() % PAGE / size_of::<Cell>());
    let (pages, after) = rest.as_chunks::<{ PAGE / size_of::<Cell>() }>();
    before.iter().chain(after).for_each(Cell::clear);
    // SAFETY: up to the caller.
    unsafe { os::discard(pages.as_ptr() as usize, size_of_val(pages)) };
}
