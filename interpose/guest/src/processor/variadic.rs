//! Makes a `va_list` of a call's arguments, as each processor's ABI lays it out. Stable Rust cannot
//! define a variadic function.

use super::IN_REGISTERS;
use crate::frame::Frame;

const VECTORS: usize = 8;

/// The registers that may hold arguments. [`crate::call_with_vectors`] fills in the vectors.
#[repr(C)]
pub struct SavedRegisters {
    words: [usize; IN_REGISTERS],
    vectors: [u128; VECTORS],
}

/// Each offset is that of the next argument, from the start of the saved registers.
#[cfg(target_arch = "x86_64")]
#[repr(C)]
pub struct ArgumentList {
    word_offset: u32,
    vector_offset: u32,
    stack: usize,
    registers: usize,
}

/// Each offset is that of the next argument, from the end of the registers of its kind.
#[cfg(target_arch = "aarch64")]
#[repr(C)]
pub struct ArgumentList {
    stack: usize,
    words_end: usize,
    vectors_end: usize,
    word_offset: i32,
    vector_offset: i32,
}

impl ArgumentList {
    /// The arguments after the first `named` words. A function takes the list by its address.
    ///
    /// # Safety
    /// `saved` must be what [`crate::call_with_vectors`] has passed along with the frame.
    #[inline(always)]
    pub unsafe fn new(frame: &Frame, saved: *mut SavedRegisters, named: usize) -> Self {
        // SAFETY: these words are in registers, and the caller vouches for their new place.
        unsafe { (&raw mut (*saved).words).write(std::array::from_fn(|at| frame.word(at))) };
        let (stack, start) = (frame.caller().sp, saved as usize);
        #[cfg(target_arch = "x86_64")]
        return Self {
            word_offset: 8 * named as u32,
            vector_offset: 8 * IN_REGISTERS as u32,
            stack,
            registers: start,
        };
        #[cfg(target_arch = "aarch64")]
        return Self {
            stack,
            words_end: start + 8 * IN_REGISTERS,
            vectors_end: start + size_of::<SavedRegisters>(),
            word_offset: -8 * (IN_REGISTERS - named) as i32,
            vector_offset: -16 * VECTORS as i32,
        };
    }
}
