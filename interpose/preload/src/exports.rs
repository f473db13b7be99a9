//! The exported symbols.
#![allow(unsafe_code, non_snake_case)]

use rankscope_guest::stub;
use rankscope_tracer::dispatch::TARGETS;

use crate::absence::resolve_late;

/// Marks every copy of this library, so that one never forwards to another.
#[unsafe(no_mangle)]
static rankscope_tracer: u8 = 1;

/// AddressSanitizer ends a program in which another library is preloaded, unless this says otherwise.
/// The program's own definition, and `ASAN_OPTIONS`, still come first.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

macro_rules! stubs {
    ($($index:literal $name:ident $kind:expr, $handler:expr, $arguments:literal;)*) => {$(
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        extern "C" fn $name() {
            stub!($index, TARGETS, resolve_late)
        }
    )*};
}
rankscope_tracer::with_symbols!(stubs);
