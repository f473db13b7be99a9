//! GNU's runtime has no tool interface, so its entry points are wrapped.
#![allow(unsafe_code)]

use rankscope_rawlog::event::Scope;

use super::{enter, join, leave};
use crate::linking::routing::Next;
use crate::linking::trampoline::{Frame, Returned};

type Body = unsafe extern "C-unwind" fn(*mut usize);

/// Stands in for the data of a parallel region, and names the team by its address.
#[repr(C)]
struct Team {
    /// `GOMP_parallel_reductions` reads the first word of the data.
    first_word: usize,
    body: Body,
    data: *mut usize,
}

impl Team {
    /// GCC puts the call on the line before the directive, but the body's start on its own. A site
    /// is an address just past its code.
    fn site(&self) -> usize {
        self.body as usize + 1
    }
}

#[inline(never)]
pub fn traced(scope: Scope, has_reductions: bool, frame: &Frame, next: Next) -> Returned {
    if scope != Scope::Parallel {
        enter(scope, 0, frame.caller().pc);
        let returned = frame.forward(next);
        leave(scope);
        return returned;
    }
    let data = frame.word(1) as *mut usize;
    // SAFETY: every `GOMP_parallel*` starts with a function and its argument. `team` outlives the
    // region, and `run_member` passes the original argument on.
    unsafe {
        let first_word = if has_reductions { data.read() } else { 0 };
        let team =
            Team { first_word, body: std::mem::transmute::<usize, Body>(frame.word(0)), data };
        frame.replace(0, run_member as *const () as usize);
        frame.replace(1, (&raw const team) as usize);
        let returned = frame.forward(next);
        join((&raw const team) as u64);
        returned
    }
}

extern "C-unwind" fn run_member(team: &Team) {
    enter(Scope::Parallel, std::ptr::from_ref(team) as u64, team.site());
    // SAFETY: this is the call that the runtime was asked to make.
    unsafe { (team.body)(team.data) };
    enter(Scope::Barrier, 0, team.site());
}
