//! Spreads `sections` over the team on GNU's runtime, as LLVM's does by itself.
//!
//! One quick thread would otherwise run them all, and hide their races. Identifiers of their own
//! would give false alarms on that thread's private data. So each thread gets one of the first
//! sections, and the runtime hands out only the rest. This goes on if the detector stops, since all
//! threads must agree on it.

use std::cell::Cell;

use super::call::{Call, W, hooks};
use super::openmp::{place_in_team, watches_gnu};

// The section that the thread has been given, but has not started. They count from 1.
thread_local!(static GIVEN: Cell<Option<u32>> = const { Cell::new(None) });

pub fn replace_next(section: Option<u32>) -> Option<u32> {
    GIVEN.replace(section)
}

fn start(call: Call) -> W {
    let count = call.arguments[0] as u32;
    let offered = call.forward() as u32;
    let [index, size] = place_in_team();
    GIVEN.set((offered > size).then_some(offered));
    if index < count { index as W + 1 } else { 0 }
}

fn next(call: Call) -> W {
    GIVEN.take().unwrap_or_else(|| {
        let [_, size] = place_in_team();
        let mut offers = std::iter::repeat_with(|| call.forward() as u32);
        offers.find(|&section| section == 0 || section > size).unwrap_or(0)
    }) as W
}

hooks! { "" if watches_gnu:
    GOMP_sections_start GOMP_sections2_start => start;
    GOMP_sections_next => next;
}
