//! LLVM's and Intel's runtimes report through the OpenMP tool interface (OMPT).
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::AtomicU64;

use rankscope_rawlog::event::Scope;

use super::scopes::{enter, join, leave};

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
            enter(Scope::Parallel, std::ptr::from_ref(team) as u64, team.return_address);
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
    if endpoint == BEGIN { enter(scope, 0, return_address) } else { leave(scope) }
}

const CRITICAL: c_int = 5;

extern "C" fn mutex_acquire(kind: c_int, _hint: u32, _: u32, _lock: u64, return_address: usize) {
    if kind == CRITICAL {
        enter(Scope::Critical, 0, return_address);
    }
}

extern "C" fn mutex_acquired(kind: c_int, _lock: u64, _return_address: usize) {
    if kind == CRITICAL {
        leave(Scope::Critical);
    }
}
