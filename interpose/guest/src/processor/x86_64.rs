use super::Callee;
use super::returned::Returned;

/// Where a stub's second entry point lies: the GNU IFUNC resolver for its symbol.
pub const RESOLVER_OFFSET: u64 = 16;

pub const IN_REGISTERS: usize = 6;

/// The body of an exported symbol.
#[macro_export]
macro_rules! stub {
    ($index:literal, $targets:path, $resolve:path) => {
        std::arch::naked_asm!(
            "2: mov r11d, {index}",
            "jmp [rip + {targets} + 8 * {index}]",
            ".org 2b + 16, 0xcc",
            "mov edi, {index}",
            "mov rsi, [rsp]",
            "jmp {resolve}",
            index = const $index,
            targets = sym $targets,
            resolve = sym $resolve,
        )
    };
}

/// The body of a function that saves the arguments, and passes them and the symbol to a handler.
/// The stub left the symbol's index in `r11`. A sample finds it at this function's stack pointer.
#[macro_export]
macro_rules! call_with_frame {
    (one of $table:path) => {
        $crate::call_with_frame!("lea rax, [rip + {}]", "call [rax + 8 * r11]"; $table)
    };
    ($handler:path) => {
        $crate::call_with_frame!("call {}"; $handler)
    };
    ($($call:literal),+; $target:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "push rbp",
            ".cfi_def_cfa_offset 16",
            ".cfi_offset rbp, -16",
            "mov rbp, rsp",
            ".cfi_def_cfa_register rbp",
            "push r9",
            "push r8",
            "push rcx",
            "push rdx",
            "push rsi",
            "push rdi",
            "mov rdi, r11",
            "mov rsi, rsp",
            "push r11",
            "push r11",
            $($call,)+
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

/// The body of a handler that passes its frame on to another, with the
/// [registers](super::SavedRegisters) that a variadic function may need.
#[macro_export]
macro_rules! call_with_vectors {
    ($handler:path) => {
        std::arch::naked_asm!(
            ".cfi_startproc",
            "sub rsp, 184",
            ".cfi_def_cfa_offset 192",
            ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
            "movups [rsp + 48 + 16 * \\n], xmm\\n",
            ".endr",
            "mov rdx, rsp",
            "call {}",
            "add rsp, 184",
            ".cfi_def_cfa_offset 8",
            "ret",
            ".cfi_endproc",
            sym $handler,
        )
    };
}

pub const DWARF_SP: gimli::Register = gimli::X86_64::RSP;
pub const DWARF_FP: gimli::Register = gimli::X86_64::RBP;
pub const DWARF_RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

/// The bits of a saved return address that are the address.
pub const CODE_ADDRESS_BITS: usize = usize::MAX;
/// Where a signal's `ucontext_t` has the instruction pointer, the stack pointer and the frame pointer.
pub const CONTEXT_REGISTERS: [usize; 3] = [168, 160, 120];
/// The same for the register that holds a return address.
pub const CONTEXT_LINK: Option<usize> = None;
/// How far that context lies above the stack pointer to which the handler returns.
pub const CONTEXT_ABOVE_HANDLER: usize = 0;
/// From this version on, Linux sends a CPU timer's signal only on the way back from the kernel.
pub const FIRST_LINUX_WITH_GENTLE_TIMERS: [u32; 2] = [5, 10];

/// `None` unless the `code` that ends at `end` may be a call.
pub fn callee(code: [u8; 8], end: usize) -> Option<Callee> {
    if let [.., 0xe8, a, b, c, d] = code {
        return Some(Callee::At(
            end.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]) as isize),
        ));
    }
    let is_indirect = |length: usize| {
        let [opcode, operand] = [code[8 - length], code[9 - length]];
        let (mode, has_index) = (operand >> 6, operand >> 6 != 3 && operand & 7 == 4);
        let base = if has_index {
            code.get(10 - length).map_or(0, |index| index & 7)
        } else {
            operand & 7
        };
        let offset_bytes = [if base == 5 { 4 } else { 0 }, 1, 4, 0][usize::from(mode)];
        opcode == 0xff
            && operand >> 3 & 7 == 2
            && length == 2 + usize::from(has_index) + offset_bytes
    };
    (2..8).any(is_indirect).then_some(Callee::Computed)
}

/// Whether the code that ends at a return address calls a function by name, not through a pointer.
pub fn is_call_by_name(code: [u8; 6]) -> bool {
    code[1] == 0xe8 || code[..2] == [0xff, 0x15]
}

/// Makes a call with up to 13 words.
///
/// # Safety
/// `function` must take the first `count` of them.
#[inline(always)]
#[rustfmt::skip]
pub unsafe fn call(function: usize, count: usize, w: impl Fn(usize) -> usize) -> Returned {
    type W = usize;
    type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W) -> Returned;
    type Any = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> Returned;
    // SAFETY: extra arguments are ignored.
    unsafe {
        match count {
            ..=7 => std::mem::transmute::<W, Short>(function)(w(0), w(1), w(2), w(3), w(4), w(5), w(6)),
            _ => std::mem::transmute::<W, Any>(function)(
                w(0), w(1), w(2), w(3), w(4), w(5), w(6), w(7), w(8), w(9), w(10), w(11), w(12),
            ),
        }
    }
}

/// Calls `function(argument)` with the stack pointer at `top`. Unwinders find their way back.
///
/// # Safety
/// `top` must be the end of a stack that nothing else uses.
#[unsafe(naked)]
pub unsafe extern "C-unwind" fn call_on_stack(
    argument: *mut (),
    function: extern "C-unwind" fn(*mut ()),
    top: usize,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// The stack pointer that `setjmp` saved, which glibc scrambles with the pointer guard.
///
/// # Safety
/// `buffer` must point to a `jmp_buf`.
pub unsafe fn saved_stack_pointer(buffer: *const usize) -> usize {
    let guard: usize;
    // SAFETY: the guard has this place in every thread's control block.
    unsafe {
        std::arch::asm!("mov {}, fs:[0x30]", out(reg) guard, options(nostack, readonly));
        buffer.add(6).read().rotate_right(17) ^ guard
    }
}

/// The relocations that put a symbol's address into data.
pub const ADDRESS_RELOCATIONS: [u32; 2] = [R_X86_64_64, R_X86_64_GLOB_DAT];
const R_X86_64_64: u32 = 1;
const R_X86_64_GLOB_DAT: u32 = 6;

/// The address of this thread's copy of the symbol `rankscope_thread`. Not pure: a user-level
/// thread may come back from a call on another thread of the kernel.
#[inline(always)]
pub fn thread_words() -> *mut usize {
    let address;
    // SAFETY: reads the symbol's offset and the thread pointer.
    unsafe {
        std::arch::asm!("mov {0}, fs:[0]", "add {0}, [rip + rankscope_thread@GOTTPOFF]", out(reg) address, options(nostack, nomem));
    }
    address
}

/// The kernel's name for the clock that [`cycles`] reads.
pub const CYCLE_CLOCK: &str = "tsc";

#[inline(always)]
pub fn cycles() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}
