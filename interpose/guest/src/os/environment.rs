//! The process's environment.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

/// For a variable that is not set. `setenv` may free the list while another thread reads it.
pub fn add(name: &str, value: &[u8]) {
    let entry = [name.as_bytes(), b"=", value, b"\0"].concat().leak().as_ptr().cast();
    // SAFETY: the list is null, or ends with a null pointer. The new one is never freed.
    unsafe {
        let old = environ.load(Acquire);
        let entries = (0..).map_while(|at| {
            old.as_ref().map(|_| old.add(at).read()).filter(|entry| !entry.is_null())
        });
        let new = Vec::from_iter(entries.chain([entry, std::ptr::null()]));
        environ.store(new.leak().as_mut_ptr(), Release);
    }
}
