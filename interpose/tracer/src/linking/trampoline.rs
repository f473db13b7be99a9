//! The way into a wrapper, and on from it. Every MPI argument is an integer or a pointer, so
//! forwarding machine words suits every function and every MPI's ABI.
#![allow(unsafe_code)]

use super::processor::{self, IN_REGISTERS, call_with_frame};
use super::routing::Next;

/// The saved frame pointer and the return address lie between the two kinds of argument.
const LINKAGE: usize = 2;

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

#[unsafe(naked)]
pub extern "C" fn enter() {
    call_with_frame!(one of super::exports::HANDLERS)
}

/// Takes the place of [`enter`] in an instrumented program, so that no other pays for a test.
#[unsafe(naked)]
pub extern "C" fn enter_watched() {
    call_with_frame!(crate::races::watched)
}

/// And this one under `simulate`.
#[unsafe(naked)]
pub extern "C" fn enter_simulated() {
    call_with_frame!(crate::simulated::simulated)
}

/// The registers that unwinding needs, as a function sees them right after a call returns to it.
#[derive(Clone, Copy)]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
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

    /// Makes the call. It reads no further than the arguments: the caller's frame may be the last
    /// one on its stack.
    #[inline(always)]
    pub fn forward(&self, to: Next) -> Returned {
        self.forward_first(to.arguments().max(IN_REGISTERS), to)
    }

    /// For a function that is known to have at most `count` arguments.
    #[inline(always)]
    pub fn forward_first(&self, count: usize, to: Next) -> Returned {
        let word = |position| if position < count { self.word(position) } else { 0 };
        // SAFETY: `Next` is the function that the caller meant to pass these arguments to.
        unsafe { processor::call(to.address(), count, word) }
    }
}
