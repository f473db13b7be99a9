//! Stands in front of `longjmp`, by which an error handler may leave an MPI call. Unlike an
//! exception, it runs no code in the frames that it skips.
#![allow(unsafe_code)]

use std::ffi::c_int;

use rankscope_guest::os::sample_signal;
use rankscope_guest::processor::saved_stack_pointer;
use rankscope_tracer::dispatch;

use crate::next::Next;

type Jump = unsafe extern "C" fn(*const usize, c_int) -> !;

/// # Safety
/// The arguments must be valid for `longjmp`, and `next` one of its forms.
unsafe fn jump(next: Jump, buffer: *const usize, value: c_int) -> ! {
    // SAFETY: the caller vouches for it.
    let target = unsafe { saved_stack_pointer(buffer) };
    if dispatch::jumping_to(target) {
        rankscope_virtual_calls::jumping_to(target);
        rankscope_race_messages::jumping_to(target);
    }
    // SAFETY: as above. The fortified form would object to the change of stacks.
    unsafe {
        sample_signal::free_for_jump(target, move || PLAIN.get()(buffer, value));
        next(buffer, value)
    }
}

macro_rules! jumps {
    ($($name:ident, $text:literal: $next:ident;)*) => {
        $(
            // SAFETY: that is its type.
            static $next: Next<Jump> = unsafe { Next::new($text) };

            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(buffer: *const usize, value: c_int) -> ! {
                // SAFETY: these are the program's own arguments for this function.
                unsafe { jump($next.get(), buffer, value) }
            }
        )*

        /// Call when the library is loaded: a signal handler may jump, and must not enter the loader.
        pub fn find_next() {
            $($next.get();)*
        }
    };
}

jumps! {
    longjmp, c"longjmp": PLAIN;
    _longjmp, c"_longjmp": WITHOUT_MASK;
    siglongjmp, c"siglongjmp": WITH_MASK;
    __longjmp_chk, c"__longjmp_chk": FORTIFIED;
}
