//! Work at the end of a thread.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::mem;
use std::sync::OnceLock;

use super::shield::shielded;

/// Runs a handler, [`shielded`], when a thread ends, but not when it ends the
/// whole process.
pub struct ThreadExit {
    key: OnceLock<Option<libc::pthread_key_t>>,
    handler: fn(),
}

impl ThreadExit {
    pub const fn new(handler: fn()) -> Self {
        Self { key: OnceLock::new(), handler }
    }

    /// For the calling thread. False if that was done before, or cannot be.
    pub fn arm(&self) -> bool {
        unsafe extern "C" fn run(handler: *mut c_void) {
            // SAFETY: the key's only value is the handler stored below.
            let handler = unsafe { mem::transmute::<*mut c_void, fn()>(handler) };
            shielded(|| drop(std::panic::catch_unwind(handler)));
        }
        let key = self.key.get_or_init(|| {
            let mut key = 0;
            // SAFETY: `key` is writable, and the library is never unloaded.
            (unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0).then_some(key)
        });
        // SAFETY: the key was created above.
        key.is_some_and(|key| unsafe {
            libc::pthread_getspecific(key).is_null()
                && libc::pthread_setspecific(key, self.handler as *const c_void) == 0
        })
    }
}
