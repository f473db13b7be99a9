//! The C library's functions that this library stands in front of.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// The next definition of a name: the C library's, or another wrapper's.
pub struct Next<F> {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
    function: PhantomData<F>,
}

impl<F: Copy> Next<F> {
    /// # Safety
    /// The C library must have the function, and `F` must be its type.
    pub const unsafe fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()), function: PhantomData }
    }

    /// The first call enters the loader, which a signal handler must not.
    pub fn get(&self) -> F {
        // SAFETY: the name is a C string, and that of a function of this type.
        unsafe {
            if self.address.load(Relaxed).is_null() {
                self.address.store(libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()), Relaxed);
            }
            std::mem::transmute_copy(&self.address.load(Relaxed))
        }
    }
}
