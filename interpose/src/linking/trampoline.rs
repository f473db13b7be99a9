//! The processor-specific part of a wrapper. Every MPI argument is an integer or a pointer, so
//! forwarding machine words suits every function and every MPI's ABI.
#![allow(unsafe_code)]

use std::arch::naked_asm;

use super::routing::Next;

/// Where a stub's second entry point lies: the GNU IFUNC resolver for its symbol.
pub const RESOLVER_OFFSET: u64 = 16;

const IN_REGISTERS: usize = 6;
/// The saved frame pointer and the return address lie between the two kinds of argument.
const LINKAGE: usize = 2;

/// The body of an exported symbol.
macro_rules! stub {
    ($index:literal, $targets:path, $resolve:path) => {
        std::arch::naked_asm!(
            "2: mov r11d, {index}",
            "jmp [rip + {targets} + 8 * {index}]",
            ".org 2b + 16, 0xcc",
            "mov edi, {index}",
            "jmp {resolve}",
            index = const $index,
            targets = sym $targets,
            resolve = sym $resolve,
        )
    };
}
pub(crate) use stub;

/// Both return registers, so that `MPI_Wtime` needs no special case.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Returned {
    pub word: usize,
    float: f64,
}

impl Returned {
    pub fn code(code: i32) -> Self {
        Self { word: code as usize, float: 0.0 }
    }

    pub fn seconds(float: f64) -> Self {
        Self { word: 0, float }
    }
}

/// The arguments of a call in progress. Only [`enter`] makes one.
#[repr(transparent)]
pub struct Frame(*mut usize);

pub type Handler = extern "C-unwind" fn(symbol: usize, frame: Frame) -> Returned;

/// The body of a function that saves the arguments, and passes them and the symbol to a handler.
/// The stub left the symbol's index in `r11`.
macro_rules! call_with_frame {
    ($($call:literal),+; $target:path) => {
        naked_asm!(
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
            $($call,)+
            "leave",
            ".cfi_def_cfa rsp, 8",
            "ret",
            ".cfi_endproc",
            sym $target,
        )
    };
}

#[unsafe(naked)]
pub extern "C" fn enter() {
    call_with_frame!("lea rax, [rip + {}]", "call [rax + 8 * r11]"; super::exports::HANDLERS)
}

/// Takes the place of [`enter`] in an instrumented program, so that no other pays for a test.
#[unsafe(naked)]
pub extern "C" fn enter_watched() {
    call_with_frame!("call {}"; crate::races::watched)
}

/// And this one under `simulate`.
#[unsafe(naked)]
pub extern "C" fn enter_simulated() {
    call_with_frame!("call {}"; crate::simulated::simulated)
}

/// The registers that unwinding needs, as a function sees them right after a call returns to it.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

pub const DWARF_SP: gimli::Register = gimli::X86_64::RSP;
pub const DWARF_FP: gimli::Register = gimli::X86_64::RBP;
pub const DWARF_RETURN_ADDRESS: gimli::Register = gimli::X86_64::RA;

/// Whether the code that ends at a return address calls a function by name, not through a pointer.
pub fn is_call_by_name(code: [u8; 6]) -> bool {
    code[1] == 0xe8 || code[..2] == [0xff, 0x15]
}

impl Frame {
    /// The same call, for an inner handler.
    pub fn again(&self) -> Self {
        Self(self.0)
    }

    #[inline(always)]
    fn slot(&self, position: usize) -> *mut usize {
        self.0.wrapping_add(if position < IN_REGISTERS { position } else { position + LINKAGE })
    }

    /// Past the function's last argument this is whatever the caller has on its stack.
    #[inline(always)]
    pub fn word(&self, position: usize) -> usize {
        // SAFETY: `enter` pushed the registers, and the caller's stack lies right above them.
        unsafe { self.slot(position).read_volatile() }
    }

    /// # Safety
    /// The function must have this parameter, and `word` must be a valid value for it.
    #[inline(always)]
    pub unsafe fn replace(&self, position: usize, word: usize) {
        // SAFETY: an argument's slot belongs to the callee.
        unsafe { self.slot(position).write(word) }
    }

    #[inline(always)]
    pub fn caller(&self) -> Registers {
        // SAFETY: `enter` pushed the frame pointer just below the return address.
        let [fp, pc] = unsafe { self.0.add(IN_REGISTERS).cast::<[usize; LINKAGE]>().read() };
        Registers { pc, sp: self.slot(IN_REGISTERS) as usize, fp }
    }

    /// Makes the call. No function has more than 13 arguments, and extra ones are ignored.
    #[inline(always)]
    pub fn forward(&self, to: Next) -> Returned {
        self.forward_first(13, to)
    }

    /// For a function that is known to have at most `count` arguments.
    #[inline(always)]
    pub fn forward_first(&self, count: usize, to: Next) -> Returned {
        type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W) -> Returned;
        type W = usize;
        type Any = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> Returned;
        let w = |position| if position < count { self.word(position) } else { 0 };
        // SAFETY: `Next` is the function that the caller meant to pass these arguments to.
        unsafe {
            if count <= 7 {
                return std::mem::transmute::<usize, Short>(to.address())(
                    w(0),
                    w(1),
                    w(2),
                    w(3),
                    w(4),
                    w(5),
                    w(6),
                );
            }
            let function = std::mem::transmute::<usize, Any>(to.address());
            function(
                w(0),
                w(1),
                w(2),
                w(3),
                w(4),
                w(5),
                w(6),
                w(7),
                w(8),
                w(9),
                w(10),
                w(11),
                w(12),
            )
        }
    }
}
