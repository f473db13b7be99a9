//! GNU's runtime has no tool interface, so its entry points are wrapped.
#![allow(unsafe_code)]

use rankscope_guest::elf;
use rankscope_guest::frame::Frame;
use rankscope_guest::processor::Returned;
use rankscope_rawlog::event::Scope;

use super::gnu_tasks;
use super::scopes::{
    begin_fork, begin_wait, end_wait, enter_critical, enter_parallel, join, queue_for_critical,
};
use crate::symbols::{KINDS, Kind, NAMES, Next};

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

/// LLVM's runtime also has GNU's entry points, which then need no wrapping.
pub fn is_llvms(entry_point: usize) -> bool {
    elf::containing(entry_point, |runtime| runtime.lookup("__kmpc_fork_call")).is_some()
}

#[inline(never)]
pub fn traced(frame: &Frame, next: Next) -> Returned {
    let Kind::Gomp(scope) = KINDS[frame.symbol()] else { return next.call(frame) };
    match scope {
        Scope::Parallel => return fork(frame, next),
        Scope::Task => return gnu_tasks::traced(frame, next),
        Scope::Critical => queue_for_critical(frame.caller().pc),
        _ => begin_wait(scope, frame.caller().pc),
    }
    let returned = next.call(frame);
    if scope == Scope::Critical {
        enter_critical()
    } else {
        end_wait()
    }
    returned
}

#[inline(never)]
fn fork(frame: &Frame, next: Next) -> Returned {
    let has_reductions = NAMES[frame.symbol()] == "GOMP_parallel_reductions";
    begin_fork();
    // SAFETY: every `GOMP_parallel*` starts with a function and its argument. `team` outlives the
    // region, and `run_member` passes the original argument on.
    unsafe {
        let data = frame.word(1) as *mut usize;
        let first_word = if has_reductions { data.read() } else { 0 };
        let team =
            Team { first_word, body: std::mem::transmute::<usize, Body>(frame.word(0)), data };
        frame.replace(0, run_member as *const () as usize);
        frame.replace(1, (&raw const team) as usize);
        let returned = next.call(frame);
        join((&raw const team) as u64);
        returned
    }
}

extern "C-unwind" fn run_member(team: &Team) {
    enter_parallel(std::ptr::from_ref(team) as u64, team.site());
    // SAFETY: this is the call that the runtime was asked to make.
    unsafe { (team.body)(team.data) };
    begin_wait(Scope::Barrier, team.site());
}
