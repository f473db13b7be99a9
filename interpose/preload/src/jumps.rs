//! Stands in front of `longjmp`, by which an error handler may leave an MPI call. Unlike an
//! exception, it runs no code in the frames that it skips.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_guest::processor::saved_stack_pointer;
use rankscope_tracer::dispatch;

type Jump = unsafe extern "C" fn(*const usize, c_int) -> !;

/// # Safety
/// The arguments must be valid for `longjmp`, and `next` one of its forms.
unsafe fn jump(next: *mut c_void, buffer: *const usize, value: c_int) -> ! {
    // SAFETY: the caller vouches for it.
    let target = unsafe { saved_stack_pointer(buffer) };
    if dispatch::jumping_to(target) {
        rankscope_virtual_calls::jumping_to(target);
        rankscope_race_messages::jumping_to(target);
    }
    // SAFETY: as above.
    unsafe { std::mem::transmute::<*mut c_void, Jump>(next)(buffer, value) }
}

macro_rules! jumps {
    ($($name:ident: $next:ident),*) => {
        $(
            static $next: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(buffer: *const usize, value: c_int) -> ! {
                if $next.load(Relaxed).is_null() {
                    find_next();
                }
                // SAFETY: these are the program's own arguments for this function.
                unsafe { jump($next.load(Relaxed), buffer, value) }
            }
        )*

        /// Call when the library is loaded: a signal handler may jump, and must not enter the loader.
        pub fn find_next() {$(
            let name = concat!(stringify!($name), "\0").as_ptr().cast();
            // SAFETY: the name is a C string.
            $next.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name) }, Relaxed);
        )*}
    };
}

jumps!(longjmp: PLAIN, _longjmp: WITHOUT_MASK, siglongjmp: WITH_MASK, __longjmp_chk: FORTIFIED);
