//! Named regions in a trace, as `include/rankscope.h` makes them.
#![allow(unsafe_code, reason = "the mpi crate has no MPI_Pcontrol")]

use std::ffi::CStr;

const BEGIN: i32 = 0x7273_0001;
const END: i32 = 0x7273_0002;

pub fn named<T>(name: &CStr, work: impl FnOnce() -> T) -> T {
    // SAFETY: MPI ignores the call, and the tracer only reads the name up to its terminator.
    let mark = |level| unsafe { mpi_sys::MPI_Pcontrol(level, name.as_ptr()) };
    mark(BEGIN);
    let result = work();
    mark(END);
    result
}
