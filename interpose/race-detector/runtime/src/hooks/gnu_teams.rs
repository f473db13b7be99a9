//! Teams on GNU's OpenMP runtime, which has no tool interface, so its entry points are wrapped.

use std::sync::Arc;

use super::call::{Call, W, hooks};
use super::gnu_sections;
use super::openmp::{place_in_team, watches_gnu};
use crate::order::{Runner, Strand, Team};
use crate::thread::{with_runner, with_strand};

/// Stands in for the data of a parallel region.
#[repr(C)]
struct Region {
    /// `GOMP_parallel_reductions` reads the first word of the data.
    first_word: W,
    body: W,
    data: W,
    team: Option<Arc<Team>>,
    /// How many sections the region consists of; else 0.
    sections: u32,
}

unsafe extern "C-unwind" fn run_member(region: &Region) {
    let [index, size] = place_in_team();
    with_runner(|runner| region.team.clone().map(|team| runner.begin_member(team, index, size)));
    let outer = gnu_sections::replace_next((index < region.sections).then_some(index + 1));
    // SAFETY: this is the call that the runtime was asked to make.
    unsafe { std::mem::transmute::<W, extern "C-unwind" fn(W)>(region.body)(region.data) };
    gnu_sections::replace_next(outer);
    with_runner(Runner::end_member);
}

fn fork(mut call: Call, first_word: W, sections: u32) -> W {
    let team = with_strand(|parent| Team::fork(&parent.label));
    let [body, data, ..] = call.arguments;
    let region = Region { first_word, body, data, team, sections };
    call.arguments[0] = run_member as *const () as W;
    call.arguments[1] = (&raw const region) as W;
    let result = call.forward();
    with_strand(|parent| region.team.as_ref().map(|team| team.join(&mut parent.label)));
    result
}

unsafe fn parallel_with_reductions(call: Call) -> W {
    // SAFETY: the data of such a region starts with a pointer.
    let first_word = unsafe { (call.arguments[1] as *const W).read() };
    fork(call, first_word, 0)
}

fn parallel_sections(call: Call) -> W {
    let count = call.arguments[3] as u32;
    fork(call, 0, count)
}

fn barrier(call: Call) -> W {
    with_strand(Strand::reach_barrier);
    call.forward_then(Strand::pass_barrier)
}

hooks! { "" if watches_gnu:
    GOMP_parallel GOMP_parallel_loop_static GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided
    GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided
    GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime
        => |call| fork(call, 0, 0);
    GOMP_parallel_reductions => parallel_with_reductions;
    GOMP_parallel_sections => parallel_sections;
    GOMP_barrier GOMP_barrier_cancel GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end
    GOMP_sections_end_cancel GOMP_workshare_task_reduction_unregister => barrier;
}
