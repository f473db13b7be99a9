use std::arch::{asm, naked_asm};

use super::Callee;
use super::returned::Returned;

pub const RESOLVER_OFFSET: u64 = 20;
pub const IN_REGISTERS: usize = 8;

#[macro_export]
macro_rules! stub {
    ($index:literal, $targets:path, $resolve:path) => {
        std::arch::naked_asm!(
            "mov x17, {index}",
            "adrp x16, {targets}",
            "add x16, x16, :lo12:{targets}",
            "ldr x16, [x16, x17, lsl 3]",
            "br x16",
            "mov w0, {index}",
            "mov x1, x30",
            "b {resolve}",
            index = const $index,
            targets = sym $targets,
            resolve = sym $resolve,
        )
    };
}

/// The stub left the symbol's index in `x17`. A [`Returned`] has its float in `x1`.
#[macro_export]
macro_rules! call_with_frame {
    (one of $table:path) => {
        $crate::call_with_frame!("adrp x16, {0}", "add x16, x16, :lo12:{0}", "ldr x16, [x16, x17, lsl 3]", "blr x16"; $table)
    };
    ($handler:path) => {
        $crate::call_with_frame!("bl {}"; $handler)
    };
    ($($call:literal),+; $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x0, x1, [sp, -80]!",
            ".cfi_def_cfa_offset 80",
            "stp x2, x3, [sp, 16]",
            "stp x4, x5, [sp, 32]",
            "stp x6, x7, [sp, 48]",
            "stp x29, x30, [sp, 64]",
            ".cfi_offset x29, -16",
            ".cfi_offset x30, -8",
            "add x29, sp, 64",
            "mov x0, x17",
            "mov x1, sp",
            "str x17, [sp, -16]!",
            ".cfi_def_cfa_offset 96",
            $($call,)+
            "add sp, sp, 16",
            ".cfi_def_cfa_offset 80",
            "fmov d0, x1",
            "ldp x29, x30, [sp, 64]",
            "add sp, sp, 80",
            ".cfi_def_cfa_offset 0",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

#[macro_export]
macro_rules! call_with_vectors {
    ($handler:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "stp x29, x30, [sp, -208]!",
            ".cfi_def_cfa_offset 208",
            ".cfi_offset x29, -208",
            ".cfi_offset x30, -200",
            "mov x29, sp",
            "stp q0, q1, [sp, 80]",
            "stp q2, q3, [sp, 112]",
            "stp q4, q5, [sp, 144]",
            "stp q6, q7, [sp, 176]",
            "add x2, sp, 16",
            "bl {}",
            "ldp x29, x30, [sp], 208",
            ".cfi_def_cfa_offset 0",
            "ret",
            ".cfi_endproc",
            sym $handler,
        )
    };
}

pub const DWARF_SP: gimli::Register = gimli::AArch64::SP;
pub const DWARF_FP: gimli::Register = gimli::AArch64::X29;
pub const DWARF_RETURN_ADDRESS: gimli::Register = gimli::AArch64::X30;

/// The others may hold a signature.
pub const CODE_ADDRESS_BITS: usize = (1 << 48) - 1;
pub const CONTEXT_REGISTERS: [usize; 3] = [440, 432, 416];
pub const CONTEXT_LINK: Option<usize> = Some(424);
pub const CONTEXT_ABOVE_HANDLER: usize = size_of::<libc::siginfo_t>();
pub const FIRST_LINUX_WITH_GENTLE_TIMERS: [u32; 2] = [5, 16];

pub fn callee(code: [u8; 8], end: usize) -> Option<Callee> {
    let instruction = (u64::from_le_bytes(code) >> 32) as u32;
    let words = (instruction << 6).cast_signed() >> 6;
    match instruction >> 26 {
        0b10_0101 => Some(Callee::At((end - 4).wrapping_add_signed(4 * words as isize))),
        // `blr`, with or without authentication.
        _ => (instruction & 0xfeff_f000 == 0xd63f_0000).then_some(Callee::Computed),
    }
}

pub fn is_call_by_name(code: [u8; 6]) -> bool {
    const BL: u8 = 0b10_0101;
    code[5] >> 2 == BL
}

/// # Safety
/// `function` must take the first `count` words.
#[inline(always)]
pub unsafe fn call(function: usize, _count: usize, word: impl Fn(usize) -> usize) -> Returned {
    // SAFETY: extra arguments are ignored.
    unsafe { call_with(&std::array::from_fn(word), function) }
}

/// No Rust type is returned in both `x0` and `d0`.
#[unsafe(naked)]
unsafe extern "C-unwind" fn call_with(words: &[usize; 14], function: usize) -> Returned {
    naked_asm!(
        ".cfi_startproc",
        "sub sp, sp, 64",
        ".cfi_def_cfa_offset 64",
        "stp x29, x30, [sp, 48]",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "add x29, sp, 48",
        "mov x16, x1",
        "ldp q0, q1, [x0, 64]",
        "ldr q2, [x0, 96]",
        "stp q0, q1, [sp]",
        "str q2, [sp, 32]",
        "ldp x6, x7, [x0, 48]",
        "ldp x4, x5, [x0, 32]",
        "ldp x2, x3, [x0, 16]",
        "ldp x0, x1, [x0]",
        "blr x16",
        "fmov x1, d0",
        "ldp x29, x30, [sp, 48]",
        "add sp, sp, 64",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}

/// # Safety
/// `top` must be the end of a stack that nothing else uses.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_on_stack(
    argument: *mut (),
    function: extern "C-unwind" fn(*mut ()),
    top: usize,
) {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "mov sp, x2",
        "blr x1",
        "mov sp, x29",
        ".cfi_def_cfa_register sp",
        "ldp x29, x30, [sp], 16",
        ".cfi_def_cfa_offset 0",
        "ret",
        ".cfi_endproc",
    )
}

/// # Safety
/// `buffer` must point to a `jmp_buf`.
pub unsafe fn saved_stack_pointer(buffer: *const usize) -> usize {
    // SAFETY: the kernel gives each process two random words, of which the second is the guard.
    unsafe {
        let random = libc::getauxval(libc::AT_RANDOM) as *const usize;
        buffer.add(13).read() ^ random.add(1).read_unaligned()
    }
}

pub const ADDRESS_RELOCATIONS: [u32; 2] = [R_AARCH64_ABS64, R_AARCH64_GLOB_DAT];
const R_AARCH64_ABS64: u32 = 257;
const R_AARCH64_GLOB_DAT: u32 = 1025;

#[inline(always)]
pub fn thread_words() -> *mut usize {
    let address;
    // SAFETY: reads the symbol's offset and the thread pointer.
    unsafe {
        asm!(
            "adrp {0}, :gottprel:rankscope_thread",
            "ldr {0}, [{0}, :gottprel_lo12:rankscope_thread]",
            "mrs {1}, tpidr_el0",
            "add {0}, {0}, {1}",
            out(reg) address,
            out(reg) _,
            options(nostack, nomem),
        );
    }
    address
}

/// The monotonic clock reads the same counter that a program could, so [`cycles`] is never used.
pub const CYCLE_CLOCK: &str = "none";

pub fn cycles() -> u64 {
    0
}
