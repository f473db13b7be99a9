//! How a symbol is put in front of a library's, and how its hook passes the call on.

use std::ffi::c_char;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::order::Strand;
use crate::os;
use crate::thread::with_strand;

/// All wrapped functions take and return machine words, and ignore any extra ones.
type Function = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> W;
pub type W = usize;
type Arguments = [W; 12];

/// The definition that a call would have reached without the detector.
pub struct Next {
    name: &'static str,
    pub address: AtomicUsize,
}

impl Next {
    /// `name` ends in a null byte.
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        match self.address.load(Relaxed) {
            0 => self.find(),
            address => address,
        }
    }

    #[cold]
    pub fn find(&self) -> usize {
        let name = self.name.as_ptr().cast::<c_char>();
        // SAFETY: the name ends in a null byte.
        let address = os::keeping_errno(|| unsafe {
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
    pub unsafe fn call(&self, [a, b, c, d, e, f, g, h, i, j, k, l]: Arguments) -> W {
        // SAFETY: up to the caller.
        unsafe {
            let function: Function = std::mem::transmute(self.address());
            function(a, b, c, d, e, f, g, h, i, j, k, l)
        }
    }
}

/// A call that a hook has intercepted.
pub struct Call {
    pub next: &'static Next,
    pub arguments: Arguments,
}

impl Call {
    #[inline(always)]
    pub fn forward(&self) -> W {
        // SAFETY: these are the caller's arguments, or what a hook has put in their place.
        unsafe { self.next.call(self.arguments) }
    }

    /// For a function that returns an `int`, above which the word holds garbage.
    pub fn forward_int(&self) -> W {
        self.forward() as u32 as W
    }

    /// For a call that waits: the `step` is taken when it has returned.
    pub fn forward_then(&self, step: impl FnOnce(&mut Strand)) -> W {
        let result = self.forward();
        with_strand(step);
        result
    }

    /// For a call that lets others go on, who must find the `step` taken.
    pub fn forward_after(&self, step: impl FnOnce(&mut Strand)) -> W {
        with_strand(step);
        self.forward()
    }
}

/// Defines each symbol, with the prefix, as a call of its hook, if the condition holds. The symbols are
/// weak, so that a program may have its own. Words past a function's last argument are whatever its
/// caller has there.
macro_rules! hooks {
    ($prefix:literal: $($table:tt)*) => {
        hooks! { $prefix if $crate::detector::has_started: $($table)* }
    };
    ($prefix:literal if $applies:path: $($($name:ident)+ => $hook:expr;)*) => {$($(
        mod $name {
            #[allow(unused_imports, reason = "some hooks name nothing")]
            use super::*;
            use $crate::hooks::call::{Call, Next, W};

            #[allow(clippy::too_many_arguments)]
            extern "C-unwind" fn entry(a: W, b: W, c: W, d: W, e: W, f: W, g: W, h: W, i: W, j: W, k: W, l: W) -> W {
                static NEXT: Next = Next::new(concat!(stringify!($name), "\0"));
                let call = Call { next: &NEXT, arguments: [a, b, c, d, e, f, g, h, i, j, k, l] };
                let hook: unsafe fn(Call) -> W = $hook;
                // SAFETY: the hook is listed for this symbol.
                if $applies() { unsafe { hook(call) } } else { call.forward() }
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
pub(super) use hooks;

/// Defines each symbol, with the prefix, to pass its return address on to its function, in the
/// register that follows its own arguments.
macro_rules! with_caller {
    ($prefix:expr, $register:literal: $($($name:literal)+ => $body:path;)*) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $name))]
            #[unsafe(naked)]
            extern "C" fn entry() {
                std::arch::naked_asm!(concat!("mov ", $register, ", [rsp]"), "jmp {}", sym $body)
            }
        };
    )+)*};
}
pub(super) use with_caller;
