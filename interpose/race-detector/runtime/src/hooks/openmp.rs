//! What GNU's and LLVM's OpenMP runtimes have in common, and which of the two the program has.

use std::sync::OnceLock;

use super::call::{Call, Next, W, hooks};
use crate::detector;
use crate::order::{Runner, events};
use crate::thread::{with_runner, with_strand};

static THREAD_NUMBER: Next = Next::new("omp_get_thread_num\0");
static TEAM_SIZE: Next = Next::new("omp_get_num_threads\0");

/// The thread's number, and the size of its team.
pub fn place_in_team() -> [u32; 2] {
    // SAFETY: these functions take no argument.
    [&THREAD_NUMBER, &TEAM_SIZE].map(|question| unsafe { question.call([0; _]) as u32 })
}

/// LLVM's runtime also has GNU's entry points, but reports by itself.
pub fn watches_gnu() -> bool {
    static IS_GNU: OnceLock<bool> = OnceLock::new();
    let is_gnu = || {
        // SAFETY: only looks a name up, and drops the message of a failure.
        let (llvm, _) = unsafe {
            (libc::dlsym(libc::RTLD_NEXT, c"__kmpc_fork_call".as_ptr()), libc::dlerror())
        };
        library_of(llvm as W) != library_of(THREAD_NUMBER.address())
    };
    detector::has_started() && *IS_GNU.get_or_init(is_gnu)
}

fn library_of(address: W) -> W {
    // SAFETY: the description is plain data, for `dladdr` to fill in.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as _, &mut found);
        found.dli_fbase as W
    }
}

/// Returns null to the thread that runs the `single`, and its data to the others.
fn begin_copyprivate(call: Call) -> W {
    let data = call.forward();
    if data != 0 {
        with_strand(|strand| strand.pick_up_at(|team| &team.copyprivate));
    }
    data
}

fn bind_to_thread(call: Call) -> W {
    with_runner(Runner::bind);
    call.forward()
}

hooks! { "":
    GOMP_ordered_start GOMP_doacross_wait GOMP_doacross_ull_wait __kmpc_ordered __kmpc_doacross_wait
        => |call| call.forward_then(|strand| strand.pick_up_at(|team| &team.ordered));
    GOMP_ordered_end GOMP_doacross_post GOMP_doacross_ull_post __kmpc_end_ordered __kmpc_doacross_post
        => |call| call.forward_after(|strand| strand.leave_at(|team| &team.ordered));
    GOMP_single_copy_start => begin_copyprivate;
    GOMP_single_copy_end => |call| call.forward_after(|strand| strand.leave_at(|team| &team.copyprivate));
    omp_fulfill_event omp_fulfill_event_ => |call| call.forward_after(|strand| events::fulfil(&mut strand.label));
    omp_get_thread_num omp_get_thread_num_ GOMP_task_reduction_remap
    __kmpc_task_reduction_get_th_data __kmpc_threadprivate_cached => bind_to_thread;
}
