//! The exported symbols: `MPI_X` and `PMPI_X` for each row of the table, since Fortran bindings
//! call the second, and a few of GNU's OpenMP runtime.
#![allow(unsafe_code, non_snake_case)]

use std::sync::atomic::AtomicPtr;

use rankscope_calls::{FUNCTIONS, Function};
use rankscope_rawlog::event::Scope;

use super::processor::stub;
use super::routing::resolve_late;
use super::trampoline::{Handler, enter};
use crate::dispatch::{dispatch, repeated, specialised};

/// Which of a function's symbols was called.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Entrance {
    pub id: u16,
    pub large: bool,
    pub profiling: bool,
}

impl Entrance {
    #[inline(always)]
    pub fn function(self) -> &'static Function {
        &FUNCTIONS[self.id as usize]
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Mpi(Entrance),
    Gomp(Scope),
}

/// Where each stub jumps: into the tracer, or straight on once there is nothing to record.
pub static TARGETS: [AtomicPtr<()>; COUNT] = [const { AtomicPtr::new(enter as *mut ()) }; COUNT];

/// Marks every copy of this library, so that one never forwards to another.
#[unsafe(no_mangle)]
static rankscope_tracer: u8 = 1;

/// AddressSanitizer ends a program in which another library is preloaded, unless this says otherwise.
/// The program's own definition, and `ASAN_OPTIONS`, still come first.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const std::ffi::c_char {
    c"verify_asan_link_order=0".as_ptr()
}

macro_rules! exports {
    ($($index:literal $name:ident $kind:expr, $handler:expr, $arguments:literal;)*) => {
        pub const COUNT: usize = [$($index),*].len();
        pub static NAMES: [&str; COUNT] = [$(stringify!($name)),*];
        pub static KINDS: [Kind; COUNT] = [$($kind),*];
        pub static ARGUMENTS: [u8; COUNT] = [$($arguments),*];
        pub static HANDLERS: [Handler; COUNT] = [$($handler),*];
        $(
            #[unsafe(no_mangle)]
            #[unsafe(naked)]
            extern "C" fn $name() {
                stub!($index, TARGETS, resolve_late)
            }
        )*
    };
}

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
