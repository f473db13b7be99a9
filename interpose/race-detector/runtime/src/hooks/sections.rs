//! Spreads `sections` over the team on GNU's runtime, as LLVM's does by itself.
//!
//! One quick thread would otherwise run them all, and hide their races. Identifiers of their own
//! would give false alarms on that thread's private data. So each thread gets one of the first
//! sections, and the runtime hands out only the rest. This goes on if the detector stops, since all
//! threads must agree on it.

use std::cell::Cell;

use super::gnu::{TEAM_SIZE, THREAD_NUMBER, ask, if_gnu};
use super::{Call, W, hooks};

// The section that the thread has been given, but has not started. They count from 1.
thread_local!(static GIVEN: Cell<Option<W>> = const { Cell::new(None) });

pub fn replace_next(section: Option<W>) -> Option<W> {
    GIVEN.replace(section)
}

fn start(call: Call) -> W {
    let (count, offered) = (call.arguments[0] as u32 as W, call.forward_int());
    let (own, size) = (ask(&THREAD_NUMBER) + 1, ask(&TEAM_SIZE));
    GIVEN.set((offered > size).then_some(offered));
    if own <= count { own } else { 0 }
}

fn next(call: Call) -> W {
    GIVEN.take().unwrap_or_else(|| {
        let size = ask(&TEAM_SIZE);
        let mut offers = std::iter::repeat_with(|| call.forward_int());
        offers.find(|&section| section == 0 || section > size).unwrap_or(0)
    })
}

hooks! { "":
    GOMP_sections_start GOMP_sections2_start => |call| if_gnu(call, start);
    GOMP_sections_next => |call| if_gnu(call, next);
}
