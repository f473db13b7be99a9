//! A call as it arrived in a wrapper. Every MPI argument is an integer or a pointer, so
//! forwarding machine words suits every function and every MPI's ABI.
#![allow(unsafe_code)]

use crate::processor::{self, IN_REGISTERS, Returned};

/// The saved frame pointer and the return address lie between the two kinds of argument.
const LINKAGE: usize = 2;

/// A call in progress. Only [`crate::call_with_frame`] makes one.
#[repr(C)]
pub struct Frame {
    symbol: usize,
    words: *mut usize,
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
        Self { ..*self }
    }

    /// The index of the exported symbol that was called.
    #[inline(always)]
    pub fn symbol(&self) -> usize {
        self.symbol
    }

    #[inline(always)]
    fn slot(&self, position: usize) -> *mut usize {
        self.words.wrapping_add(if position < IN_REGISTERS { position } else { position + LINKAGE })
    }

    /// # Safety
    /// The parameter must be the function's, or one of those in registers: the caller's frame may
    /// be the last on its stack.
    #[inline(always)]
    pub unsafe fn word(&self, position: usize) -> usize {
        // SAFETY: the registers were pushed, and the caller's stack lies right above them.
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
        // SAFETY: the frame pointer was pushed just below the return address.
        let [fp, pc] = unsafe { self.words.add(IN_REGISTERS).cast::<[usize; LINKAGE]>().read() };
        Registers { pc, sp: self.slot(IN_REGISTERS) as usize, fp }
    }

    /// Passes the first `count` arguments on.
    ///
    /// # Safety
    /// `function` must be the one that the caller meant, and [`Self::word`] must allow that many.
    #[inline(always)]
    pub unsafe fn forward(&self, function: usize, count: usize) -> Returned {
        // SAFETY: the caller vouches for both.
        unsafe { processor::call(function, count, |at| if at < count { self.word(at) } else { 0 }) }
    }
}
