//! Calls into the MPI library, which is not linked.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::elf::find_symbol;
use crate::os::shielded;

/// MPI's error code.
pub type Code = i32;

/// `MPI_ERR_OTHER` or its neighbour, `MPI_ERR_INTERN`, in every ABI.
pub const ERROR: Code = 16;

static AS_A_PROGRAM: AtomicBool = AtomicBool::new(false);

/// Before the first call: lets a preloaded tracer see them all, as it sees a program's.
pub fn call_as_a_program() {
    AS_A_PROGRAM.store(true, Relaxed);
}

fn find(name: &str) -> Option<usize> {
    if !AS_A_PROGRAM.load(Relaxed) {
        return shielded(|| find_symbol(name));
    }
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string.
    Some(unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize).filter(|&at| at != 0)
}

#[inline]
pub fn address(known: &OnceLock<Option<usize>>, name: &str) -> Result<usize, Code> {
    known.get_or_init(|| find(name)).ok_or(ERROR)
}

/// Calls a function with word-sized arguments, and is a `Result<(), Code>`. The caller must be in
/// an `unsafe` block, and pass what the function's C signature asks for.
#[macro_export]
macro_rules! try_call {
    ($name:ident($($argument:expr),*)) => {{
        static ADDRESS: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
        type Signature = unsafe extern "C-unwind" fn($($crate::try_call!(@word $argument)),*) -> i32;
        match $crate::mpi::pmpi::address(&ADDRESS, stringify!($name)) {
            Ok(address) => match std::mem::transmute::<usize, Signature>(address)($($argument as usize),*) {
                0 => Ok(()),
                code => Err(code),
            },
            Err(code) => Err(code),
        }
    }};
    (@word $argument:expr) => { usize };
}

/// The same, but an `Option<()>`.
#[macro_export]
macro_rules! call {
    ($($call:tt)*) => { $crate::try_call!($($call)*).ok() };
}

/// Asks a question whose answer is the last argument.
macro_rules! ask {
    ($answer:ty, $name:ident($($argument:expr),*)) => {{
        let mut answer = <$answer>::default();
        // SAFETY: each use passes handles that the program holds, and the answer has the C type's size or more.
        unsafe { $crate::call!($name($($argument,)* &raw mut answer)) }.map(|()| answer)
    }};
}
pub(super) use ask;
