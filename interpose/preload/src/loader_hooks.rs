//! What runs when the library is loaded, when another one is closed, and at exit.
#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

use rankscope_guest::{os, unwind};
use rankscope_tracer::{dispatch, lifecycle};

use crate::next::Next;
use crate::{absence, heap, jumps, sampling};

type Strings = *mut *mut c_char;

unsafe extern "C" {
    static mut environ: Strings;
    fn __cxa_atexit(handler: extern "C" fn(usize), argument: usize, library: usize) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn(c_int, Strings, Strings) = at_load;

#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = at_exit;

/// Also runs in shells and launchers, so it touches no file.
extern "C" fn at_load(_count: c_int, _arguments: Strings, environment: Strings) {
    // SAFETY: the C library's constructor comes after ours, and stores the same. If it came
    // before, there is no write.
    unsafe {
        if environ.is_null() {
            environ = environment;
        }
    }
    os::shielded(|| {
        dispatch::loaded();
        heap::recover_heap_in_forked_children();
        jumps::find_next();
        sampling::find_next();
        lifecycle::loaded();
        rankscope_virtual_calls::loaded();
        absence::hide_missing_functions();
    });
}

extern "C" fn at_exit() {
    // SAFETY: a handler that belongs to no library runs once all destructors have.
    let is_put_off =
        lifecycle::outlasts_destructors() && unsafe { __cxa_atexit(finish, 0, 0) } == 0;
    if !is_put_off {
        finish(0);
    }
}

extern "C" fn finish(_: usize) {
    lifecycle::flushing_streams();
    os::shielded(|| lifecycle::exiting(rankscope_race_messages::exiting));
}

/// Another library may take the closed one's addresses, so call sites must be looked up afresh.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn dlclose(handle: *mut c_void) -> c_int {
    type Close = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;
    // SAFETY: that is its type.
    static NEXT: Next<Close> = unsafe { Next::new(c"dlclose") };
    // SAFETY: it is the program's own argument.
    let code = unwind::while_unloading(|| unsafe { NEXT.get()(handle) });
    lifecycle::closed_library();
    code
}
