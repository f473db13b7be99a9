//! The entry points of LLVM's OpenMP runtime whose order the tool interface does not report.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::call::{Call, W, hooks};
use crate::detector::{self, lock};
use crate::history;
use crate::thread::{self, with_strand};

/// The function that copies each `taskloop`'s private variables, by the body of its tasks.
static COPIERS: Mutex<BTreeMap<W, W>> = Mutex::new(BTreeMap::new());

fn ignoring_accesses(work: impl FnOnce() -> W) -> W {
    with_strand(|strand| strand.unwatched = true);
    let result = work();
    with_strand(|strand| strand.unwatched = false);
    result
}

/// # Safety
/// `task` must be a task's descriptor, whose second word is its body.
unsafe fn body_of(task: W) -> W {
    // SAFETY: up to the caller.
    unsafe { (task as *const W).add(1).read() }
}

/// The new task's memory still has the history of its last use.
unsafe extern "C-unwind" fn copy_task(to: W, from: W, is_last: W) {
    // SAFETY: the runtime passes two descriptors, and `taskloop` has noted their function.
    unsafe {
        let copier = lock(&COPIERS)[&body_of(from)];
        let copy = std::mem::transmute::<W, extern "C-unwind" fn(W, W, W) -> W>(copier);
        ignoring_accesses(|| copy(to, from, is_last));
    }
}

unsafe fn taskloop(mut call: Call) -> W {
    let [_, _, pattern, .., copier, _] = call.arguments;
    // In a forked child, the lock may be held for ever.
    if copier != 0 && detector::is_running() {
        // SAFETY: the third argument is a descriptor.
        lock(&COPIERS).insert(unsafe { body_of(pattern) }, copier);
        call.arguments[10] = copy_task as *const () as W;
    }
    call.forward()
}

/// A task that is never run, such as the pattern of a `taskloop`, leaves its history behind.
fn allocate_task(call: Call) -> W {
    let [_, _, _, own_bytes, shared_bytes, ..] = call.arguments;
    let task = call.forward();
    history::forget(task..task + own_bytes.next_multiple_of(8) + shared_bytes);
    task
}

/// The threads' copies may be combined inside the call. A result of 1 asks the caller to add to
/// the shared variable, alone.
fn reduce(call: Call) -> W {
    let method = ignoring_accesses(|| call.forward_int());
    if method == 1 {
        thread::acquire(call.arguments[6]);
    }
    method
}

fn end_reduce(call: Call) -> W {
    thread::release(call.arguments[2]);
    call.forward()
}

hooks! { "":
    __kmpc_omp_task_alloc => allocate_task;
    __kmpc_taskloop => taskloop;
    // Whichever thread comes first sets up the copies of all, and the last one combines them.
    __kmpc_taskred_modifier_init __kmpc_task_reduction_modifier_init __kmpc_task_reduction_modifier_fini
        => |call| ignoring_accesses(|| call.forward());
    __kmpc_reduce __kmpc_reduce_nowait => reduce;
    __kmpc_end_reduce __kmpc_end_reduce_nowait => end_reduce;
}
