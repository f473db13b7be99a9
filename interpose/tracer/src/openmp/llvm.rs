//! LLVM's and Intel's runtimes report through the OpenMP tool interface (OMPT).
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_rawlog::event::Scope;

use super::scopes::{begin_fork, begin_task, begin_wait, end_wait, resume};
use super::scopes::{enter_critical, enter_parallel, join, queue_for_critical};
use crate::thread::Wait;

const BEGIN: c_int = 1;

type Lookup = unsafe extern "C" fn(*const c_char) -> Option<SetCallback>;
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, *mut u64) -> c_int,
    finalize: extern "C" fn(*mut u64),
    data: AtomicU64,
}

static TOOL: Tool = Tool { initialize, finalize, data: AtomicU64::new(0) };

/// A runtime takes only one tool, so one that the user has chosen goes first.
#[unsafe(no_mangle)]
unsafe extern "C" fn ompt_start_tool(version: u32, runtime: *const c_char) -> *const Tool {
    type Start = unsafe extern "C" fn(u32, *const c_char) -> *const Tool;
    // SAFETY: every `ompt_start_tool` has this signature.
    let other = unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"ompt_start_tool".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<Start>>(next)
            .map_or(std::ptr::null(), |start| start(version, runtime))
    };
    if other.is_null() && std::env::var_os("OMP_TOOL_LIBRARIES").is_none() { &TOOL } else { other }
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _data: *mut u64) -> c_int {
    const SET_CALLBACK: &CStr = c"ompt_set_callback";
    let callbacks = [
        (3, parallel_begin as *const ()),
        (4, parallel_end as *const ()),
        (5, task_create as *const ()),
        (6, task_schedule as *const ()),
        (7, implicit_task as *const ()),
        (16, sync_region_wait as *const ()),
        (26, mutex_acquire as *const ()),
        (27, mutex_acquired as *const ()),
    ];
    // SAFETY: the numbers and the signatures are those of OpenMP 5.0.
    unsafe {
        let Some(set_callback) = lookup(SET_CALLBACK.as_ptr()) else { return 0 };
        for (event, callback) in callbacks {
            set_callback(event, callback);
        }
    }
    1
}

extern "C" fn finalize(_data: *mut u64) {}

/// The runtime copies a team's data word around, so the word points to what names the team.
struct Team {
    return_address: usize,
}

extern "C" fn parallel_begin(
    _task: usize,
    _frame: usize,
    team: &mut Option<Box<Team>>,
    _threads: u32,
    _flags: c_int,
    return_address: usize,
) {
    begin_fork();
    // The old word is no pointer of ours.
    std::mem::forget(team.replace(Box::new(Team { return_address })));
}

extern "C" fn parallel_end(team: Option<&mut Option<Box<Team>>>, _: usize, _: c_int, _: usize) {
    if let Some(team) = team.and_then(Option::take) {
        join((&raw const *team) as u64);
    }
}

/// # Safety
/// Only for the runtime to call.
unsafe extern "C" fn implicit_task(
    endpoint: c_int,
    team: *const *const Team,
    _task: usize,
    _threads: u32,
    _index: u32,
    flags: c_int,
) {
    const INITIAL_TASK: c_int = 1;
    if endpoint == BEGIN && flags & INITIAL_TASK == 0 {
        // SAFETY: at the beginning of a task, the word is null or as `parallel_begin` left it.
        if let Some(team) = unsafe { team.as_ref().and_then(|team| team.as_ref()) } {
            enter_parallel(std::ptr::from_ref(team) as u64, team.return_address);
        }
    }
}

extern "C" fn sync_region_wait(
    kind: c_int,
    endpoint: c_int,
    _team: usize,
    _task: usize,
    return_address: usize,
) {
    const TASKWAIT: c_int = 5;
    const TASKGROUP: c_int = 6;
    let scope = if matches!(kind, TASKWAIT | TASKGROUP) { Scope::Taskwait } else { Scope::Barrier };
    if endpoint == BEGIN { begin_wait(scope, return_address) } else { end_wait() }
}

// A task's word holds the address that made it. While the thread runs another task inside a wait,
// it holds that wait: one of these flags, and the site.
const AT_BARRIER: u64 = 1 << 63;
const AT_TASKWAIT: u64 = 1 << 62;

extern "C" fn task_create(
    _parent: usize,
    _frame: usize,
    task: Option<&AtomicU64>,
    flags: c_int,
    _has_dependences: c_int,
    return_address: usize,
) {
    // A wait for dependences is reported as a task.
    const TASKWAIT: c_int = 0x10;
    if flags & TASKWAIT != 0 {
        begin_wait(Scope::Taskwait, return_address);
    } else if let Some(task) = task {
        task.store(return_address as u64 & !(AT_BARRIER | AT_TASKWAIT), Relaxed);
    }
}

extern "C" fn task_schedule(prior: Option<&AtomicU64>, status: c_int, next: Option<&AtomicU64>) {
    const TASKWAIT_COMPLETE: c_int = 8;
    if status == TASKWAIT_COMPLETE {
        return end_wait();
    }
    // Fulfilling an event switches to no task.
    let (Some(prior), Some(next)) = (prior, next) else { return };
    let word = next.load(Relaxed);
    if word & (AT_BARRIER | AT_TASKWAIT) != 0 {
        next.store(0, Relaxed);
        let scope = if word & AT_BARRIER != 0 { Scope::Barrier } else { Scope::Taskwait };
        resume(Wait { scope, site: word as u32 });
    } else if let Some(Wait { scope, site }) = begin_task(word as usize) {
        let flag = if scope == Scope::Barrier { AT_BARRIER } else { AT_TASKWAIT };
        prior.store(flag | u64::from(site), Relaxed);
    }
}

const CRITICAL: c_int = 5;

extern "C" fn mutex_acquire(kind: c_int, _hint: u32, _: u32, _lock: u64, return_address: usize) {
    if kind == CRITICAL {
        queue_for_critical(return_address);
    }
}

extern "C" fn mutex_acquired(kind: c_int, _lock: u64, _return_address: usize) {
    if kind == CRITICAL {
        enter_critical();
    }
}
