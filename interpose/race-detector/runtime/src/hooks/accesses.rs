//! The calls that `-fsanitize=thread` puts before each plain access.

use super::with_caller;
use crate::detector;
use crate::history::{self, READ, WRITE};

#[unsafe(no_mangle)]
extern "C" fn __tsan_init() {
    crate::os::keeping_errno(detector::start);
}

extern "C" fn fixed<const BYTES: usize, const KIND: u64>(address: usize, caller: usize) {
    if BYTES == 16 {
        history::access(address, 8, KIND, caller);
        history::access(address.wrapping_add(8), 8, KIND, caller);
    } else {
        history::access(address, BYTES, KIND, caller);
    }
}

macro_rules! sizes {
    ($($bytes:literal)*) => {$(
        with_caller!(concat!("__tsan_read", $bytes), "rsi", fixed::<$bytes, READ>);
        with_caller!(concat!("__tsan_write", $bytes), "rsi", fixed::<$bytes, WRITE>);
        with_caller!(concat!("__tsan_unaligned_read", $bytes), "rsi", fixed::<$bytes, READ>);
        with_caller!(concat!("__tsan_unaligned_write", $bytes), "rsi", fixed::<$bytes, WRITE>);
    )*};
}
sizes!(1 2 4 8 16);

extern "C" fn range<const KIND: u64>(start: usize, bytes: usize, caller: usize) {
    if bytes > 0 {
        history::access(start, bytes, KIND, caller);
    }
}
with_caller!("__tsan_read_range", "rdx", range::<READ>);
with_caller!("__tsan_write_range", "rdx", range::<WRITE>);

/// Destructors store the pointer that is there already, which harms nobody.
unsafe extern "C" fn set_virtual_table(slot: *const usize, table: usize, caller: usize) {
    // SAFETY: the program is about to write there.
    if unsafe { slot.read_volatile() } != table {
        history::access(slot as usize, 8, WRITE, caller);
    }
}
with_caller!("__tsan_vptr_update", "rdx", set_virtual_table);
with_caller!("__tsan_vptr_read", "rsi", fixed::<8, READ>);

/// Reports have no call stacks. Objects from `rankscope instrument` do not call these.
#[unsafe(no_mangle)]
extern "C" fn __tsan_func_entry() {}

#[unsafe(no_mangle)]
extern "C" fn __tsan_func_exit() {}

extern "C" fn copy(to: usize, from: usize, bytes: usize, caller: usize) {
    range::<READ>(from, bytes, caller);
    range::<WRITE>(to, bytes, caller);
}

unsafe extern "C" {
    fn __real_memmove(to: usize, from: usize, bytes: usize) -> usize;
    fn __real_memset(to: usize, byte: i32, bytes: usize) -> usize;
}

unsafe extern "C" fn memmove(to: usize, from: usize, bytes: usize, caller: usize) -> usize {
    copy(to, from, bytes, caller);
    // SAFETY: this is the program's call.
    unsafe { __real_memmove(to, from, bytes) }
}

unsafe extern "C" fn memset(to: usize, byte: i32, bytes: usize, caller: usize) -> usize {
    range::<WRITE>(to, bytes, caller);
    // SAFETY: this is the program's call.
    unsafe { __real_memset(to, byte, bytes) }
}

// The linker would wrap the detector's own copies too, if their symbols were undefined.
std::arch::global_asm!(
    ".pushsection .text",
    "memcpy:",
    "memmove: jmp __real_memmove@PLT",
    "memset: jmp __real_memset@PLT",
    ".popsection",
);

with_caller!("__wrap_memcpy", "rcx", memmove);
with_caller!("__wrap_memmove", "rcx", memmove);
with_caller!("__wrap_memset", "rcx", memset);
with_caller!("__tsan_memcpy", "rcx", memmove);
with_caller!("__tsan_memmove", "rcx", memmove);
with_caller!("__tsan_memset", "rcx", memset);
