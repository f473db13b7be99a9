//! The calls that `-fsanitize=thread` puts before each plain access.

use super::call::with_caller;
use crate::access;
use crate::history::{READ, WRITE};

extern "C" fn fixed<const BYTES: usize, const KIND: u64>(address: usize, caller: usize) {
    if BYTES == 16 {
        access::check(address, 8, KIND, caller);
        access::check(address.wrapping_add(8), 8, KIND, caller);
    } else {
        access::check(address, BYTES, KIND, caller);
    }
}

macro_rules! sizes {
    ($($bytes:literal)*) => {$(
        with_caller! { "__tsan_read", "rsi": $bytes => fixed::<$bytes, READ>; }
        with_caller! { "__tsan_write", "rsi": $bytes => fixed::<$bytes, WRITE>; }
        with_caller! { "__tsan_unaligned_read", "rsi": $bytes => fixed::<$bytes, READ>; }
        with_caller! { "__tsan_unaligned_write", "rsi": $bytes => fixed::<$bytes, WRITE>; }
    )*};
}
sizes!(1 2 4 8 16);

extern "C" fn range<const KIND: u64>(start: usize, bytes: usize, caller: usize) {
    if bytes > 0 {
        access::check(start, bytes, KIND, caller);
    }
}

/// Destructors store the pointer that is there already, which harms nobody.
unsafe extern "C" fn set_virtual_table(slot: *const usize, table: usize, caller: usize) {
    // SAFETY: the program is about to write there.
    if unsafe { slot.read_volatile() } != table {
        access::check(slot as usize, 8, WRITE, caller);
    }
}

with_caller! { "__tsan_", "rdx":
    "read_range" => range::<READ>;
    "write_range" => range::<WRITE>;
    "vptr_update" => set_virtual_table;
}
with_caller! { "__tsan_", "rsi": "vptr_read" => fixed::<8, READ>; }

/// Reports have no call stacks. Objects from `rankscope instrument` do not call these.
#[unsafe(no_mangle)]
extern "C" fn __tsan_func_entry() {}

#[unsafe(no_mangle)]
extern "C" fn __tsan_func_exit() {}

unsafe extern "C" {
    fn __real_memmove(to: usize, from: usize, bytes: usize) -> usize;
    fn __real_memset(to: usize, byte: i32, bytes: usize) -> usize;
}

unsafe extern "C" fn memmove(to: usize, from: usize, bytes: usize, caller: usize) -> usize {
    range::<READ>(from, bytes, caller);
    range::<WRITE>(to, bytes, caller);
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

with_caller! { "", "rcx":
    "__wrap_memcpy" "__wrap_memmove" "__tsan_memcpy" "__tsan_memmove" => memmove;
    "__wrap_memset" "__tsan_memset" => memset;
}
