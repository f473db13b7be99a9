//! Teams on GNU's OpenMP runtime, which has no tool interface, so its entry points are wrapped.

use std::sync::{Arc, OnceLock};

use super::{Call, Next, W, hooks, sections};
use crate::order::{Runner, Strand, Team};
use crate::thread::{with_runner, with_strand};

pub static THREAD_NUMBER: Next = Next::new("omp_get_thread_num\0");
pub static TEAM_SIZE: Next = Next::new("omp_get_num_threads\0");

pub fn ask(question: &Next) -> W {
    // SAFETY: these functions take no argument.
    unsafe { question.call([0; _]) as u32 as W }
}

/// LLVM's runtime also has GNU's entry points, but reports by itself.
pub fn if_gnu(call: Call, hook: fn(Call) -> W) -> W {
    static IS_GNU: OnceLock<bool> = OnceLock::new();
    let is_gnu = IS_GNU.get_or_init(|| {
        let library_of = |address: W| {
            // SAFETY: the description is plain data, for `dladdr` to fill in.
            unsafe {
                let mut found: libc::Dl_info = std::mem::zeroed();
                libc::dladdr(address as _, &mut found);
                found.dli_fbase
            }
        };
        // SAFETY: only looks a name up, and drops the message of a failure.
        let (llvm, _) = unsafe {
            (libc::dlsym(libc::RTLD_NEXT, c"__kmpc_fork_call".as_ptr()), libc::dlerror())
        };
        library_of(llvm as W) != library_of(THREAD_NUMBER.address())
    });
    if *is_gnu { hook(call) } else { call.forward() }
}

/// Stands in for the data of a parallel region.
#[repr(C)]
struct Region {
    /// `GOMP_parallel_reductions` reads the first word of the data.
    first_word: W,
    body: W,
    data: W,
    team: Option<Arc<Team>>,
    /// How many sections the region consists of; else 0.
    sections: W,
}

extern "C-unwind" fn run_member(region: &Region) {
    let (index, size) = (ask(&THREAD_NUMBER), ask(&TEAM_SIZE));
    with_runner(|runner| {
        region.team.as_ref().map(|team| team.begin_member(runner, index as u32, size as u32))
    });
    let outer = sections::replace_next((index < region.sections).then_some(index + 1));
    // SAFETY: this is the call that the runtime was asked to make.
    unsafe { std::mem::transmute::<W, extern "C-unwind" fn(W)>(region.body)(region.data) };
    sections::replace_next(outer);
    with_runner(Team::end_member);
}

fn fork(mut call: Call, first_word: W, sections: W) -> W {
    let team = with_strand(|parent| Team::fork(parent));
    let [body, data, ..] = call.arguments;
    let region = Region { first_word, body, data, team, sections };
    (call.arguments[0], call.arguments[1]) =
        (run_member as *const () as W, (&raw const region) as W);
    let result = call.forward();
    with_strand(|parent| region.team.as_ref().map(|team| team.join(parent)));
    result
}

fn parallel_with_reductions(call: Call) -> W {
    // SAFETY: the data of such a region starts with a pointer.
    let first_word = unsafe { (call.arguments[1] as *const W).read() };
    fork(call, first_word, 0)
}

fn parallel_sections(call: Call) -> W {
    let count = call.arguments[3] as u32 as W;
    fork(call, 0, count)
}

fn barrier(call: Call) -> W {
    with_strand(Strand::reach_barrier);
    let result = call.forward();
    with_strand(Strand::pass_barrier);
    result
}

pub fn begin_ordered(call: Call) -> W {
    let result = call.forward();
    with_strand(|strand| strand.pick_up_at(|team| &team.ordered));
    result
}

pub fn end_ordered(call: Call) -> W {
    with_strand(|strand| strand.leave_at(|team| &team.ordered));
    call.forward()
}

/// Returns null to the thread that runs the `single`, and its data to the others.
fn begin_copyprivate(call: Call) -> W {
    let data = call.forward();
    if data != 0 {
        with_strand(|strand| strand.pick_up_at(|team| &team.copyprivate));
    }
    data
}

fn end_copyprivate(call: Call) -> W {
    with_strand(|strand| strand.leave_at(|team| &team.copyprivate));
    call.forward()
}

pub fn bind_to_thread(call: Call) -> W {
    with_runner(Runner::bind);
    call.forward()
}

hooks! { "":
    GOMP_parallel GOMP_parallel_loop_static GOMP_parallel_loop_dynamic GOMP_parallel_loop_guided
    GOMP_parallel_loop_runtime GOMP_parallel_loop_nonmonotonic_dynamic GOMP_parallel_loop_nonmonotonic_guided
    GOMP_parallel_loop_nonmonotonic_runtime GOMP_parallel_loop_maybe_nonmonotonic_runtime
        => |call| if_gnu(call, |call| fork(call, 0, 0));
    GOMP_parallel_reductions => |call| if_gnu(call, parallel_with_reductions);
    GOMP_parallel_sections => |call| if_gnu(call, parallel_sections);
    GOMP_barrier GOMP_barrier_cancel GOMP_loop_end GOMP_loop_end_cancel GOMP_sections_end
    GOMP_sections_end_cancel GOMP_workshare_task_reduction_unregister => |call| if_gnu(call, barrier);
    GOMP_ordered_start GOMP_doacross_wait GOMP_doacross_ull_wait => begin_ordered;
    GOMP_ordered_end GOMP_doacross_post GOMP_doacross_ull_post => end_ordered;
    GOMP_single_copy_start => begin_copyprivate;
    GOMP_single_copy_end => end_copyprivate;
    omp_get_thread_num omp_get_thread_num_ GOMP_task_reduction_remap => bind_to_thread;
}
