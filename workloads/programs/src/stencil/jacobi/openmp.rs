//! A parallel loop on GNU's OpenMP runtime, as gcc would compile it, so that traces show its
//! threads and barriers.
#![allow(unsafe_code, reason = "Rust has no OpenMP directives")]

use std::ffi::{c_int, c_uint, c_void};
use std::sync::Mutex;

type Body<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[link(name = "gomp")]
unsafe extern "C" {
    fn GOMP_parallel(
        run: unsafe extern "C" fn(*mut c_void),
        data: *mut c_void,
        threads: c_uint,
        flags: c_uint,
    );
    safe fn omp_get_thread_num() -> c_int;
    safe fn omp_get_num_threads() -> c_int;
}

/// With a static schedule: each thread takes a run of the items.
pub fn for_each<T: Send>(threads: u16, items: &mut [T], work: impl Fn(&mut T) + Sync) {
    if threads == 1 {
        return items.iter_mut().for_each(work);
    }
    let items: Vec<_> = items.iter_mut().map(Mutex::new).collect();
    let mut body: Body = &|thread, team| {
        for item in &items[items.len() * thread / team..items.len() * (thread + 1) / team] {
            work(&mut item.lock().expect("a panic aborts the program"));
        }
    };
    // SAFETY: `data` points to a `Body`, which outlives the call; the call joins its threads.
    unsafe { GOMP_parallel(run_body, (&raw mut body).cast(), threads.into(), 0) };
}

/// # Safety
/// `data` must point to a live `Body`.
unsafe extern "C" fn run_body(data: *mut c_void) {
    // SAFETY: the caller vouches for it, and a `Body` may be shared between threads.
    let body = unsafe { *data.cast::<Body>() };
    body(omp_get_thread_num() as usize, omp_get_num_threads() as usize);
}
