//! The symbols through which the program, its libraries and the tracer reach the detector.
//!
//! A symbol with its plain name stands in front of a library's for the whole process. One named
//! `__wrap_*` gets only the calls of instrumented code, so that MPI's and OpenMP's own locks and
//! copies neither hide races nor invent them.
#![allow(unsafe_code, non_snake_case)]

mod accesses;
mod atomics;
mod gnu;
mod gnu_tasks;
mod llvm;
mod llvm_calls;
mod locks;
mod memory;
pub mod mpi;
mod sections;
mod threads;

use std::ffi::c_char;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// All wrapped functions take and return machine words, and ignore any extra ones.
type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> W;
type W = usize;
type Arguments = [W; 12];

/// The definition that a call would have reached without the detector.
struct Next {
    name: &'static str,
    address: AtomicUsize,
}

impl Next {
    /// `name` ends in a null byte.
    const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline(always)]
    fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.find(),
            address => address,
        }
    }

    #[cold]
    fn find(&self) -> usize {
        let name = self.name.as_ptr().cast::<c_char>();
        // SAFETY: the name ends in a null byte.
        let address = crate::os::keeping_errno(|| unsafe {
            match self.name {
                // A search by name alone may find the version from before 2003.
                "pthread_cond_wait\0" | "pthread_cond_timedwait\0" => {
                    libc::dlvsym(libc::RTLD_NEXT, name, c"GLIBC_2.3.2".as_ptr())
                }
                _ => libc::dlsym(libc::RTLD_NEXT, name),
            }
        });
        if address.is_null() {
            // Without our definition, the linker would have said so.
            let name = self.name.trim_end_matches('\0');
            eprintln!(
                "rankscope: error: none of the program's libraries has {name}\nfix: link it with -fopenmp, and with shared libraries"
            );
            std::process::exit(127);
        }
        self.address.store(address as usize, Relaxed);
        address as usize
    }

    /// # Safety
    /// The arguments must suit the function.
    #[inline(always)]
    unsafe fn call(&self, [a, b, c, d, e, f, g, h, i, j, k, l]: Arguments) -> W {
        // SAFETY: up to the caller.
        unsafe {
            std::mem::transmute::<usize, Function>(self.address())(
                a, b, c, d, e, f, g, h, i, j, k, l,
            )
        }
    }
}

/// A call that a hook has intercepted.
struct Call {
    next: &'static Next,
    arguments: Arguments,
}

impl Call {
    #[inline(always)]
    fn forward(&self) -> W {
        // SAFETY: these are the caller's arguments, or what a hook has put in their place.
        unsafe { self.next.call(self.arguments) }
    }

    /// For a function that returns an `int`, above which the word holds garbage.
    fn forward_int(&self) -> W {
        self.forward() as u32 as W
    }
}

/// Defines each symbol, with the prefix, as a call of its hook. The symbols are weak, so that a
/// program may have its own. Words past a function's last argument are whatever its caller has there.
macro_rules! hooks {
    ($prefix:literal: $($($name:ident)+ => $hook:expr;)*) => {$($(
        mod $name {
            use super::*;
            use $crate::hooks::{Call, Next, W};

            #[allow(clippy::too_many_arguments)]
            extern "C-unwind" fn entry(a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W) -> W {
                static NEXT: Next = Next::new(concat!(stringify!($name), "\0"));
                let (call, hook): (_, fn(Call) -> W) =
                    (Call { next: &NEXT, arguments: [a, b, c, d, e, f, g, h, i, j, k, l] }, $hook);
                if $crate::detector::has_started() { hook(call) } else { call.forward() }
            }

            std::arch::global_asm!(
                ".pushsection .text",
                concat!(".weak ", $prefix, stringify!($name)),
                concat!(".type ", $prefix, stringify!($name), ", @function"),
                concat!($prefix, stringify!($name), ": jmp {}"),
                ".popsection",
                sym entry,
            );
        }
    )+)*};
}
use hooks;

/// Defines a symbol that passes its return address on to `$body`, in the register that follows
/// its own arguments.
macro_rules! with_caller {
    ($name:expr, $register:literal, $body:path) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            #[unsafe(naked)]
            extern "C" fn entry() {
        std::arch::naked_asm!(concat!("mov ", $register, ", [rsp]"), "jmp {}", sym $body)
            }
        };
    };
}
use with_caller;
