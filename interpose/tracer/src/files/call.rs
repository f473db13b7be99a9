//! The arguments of a call on files.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};

use rankscope_guest::frame::Frame;
use rankscope_guest::processor::Returned;
use rankscope_guest::stdio::File;

use crate::symbols::Next;
use crate::usage::Usage;

/// A call of one of the functions, whose [`Usage`] says what its words are.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub frame: &'a Frame,
    pub usage: &'static Usage,
    pub next: Next,
}

impl Call<'_> {
    #[inline(always)]
    pub fn perform(self) -> Returned {
        self.next.call(self.frame)
    }

    #[inline(always)]
    pub fn word(self, position: u8) -> usize {
        // SAFETY: the table names only parameters in registers.
        unsafe { self.frame.word(position.into()) }
    }

    #[inline(always)]
    pub fn int(self, position: u8) -> c_int {
        self.word(position) as c_int
    }
}

/// # Safety
/// The C library must just have read or written a string there.
#[inline(always)]
pub unsafe fn text<'a>(address: usize) -> &'a [u8] {
    // SAFETY: the caller vouches for it.
    if address == 0 { b"" } else { unsafe { CStr::from_ptr(address as _) }.to_bytes() }
}

/// # Safety
/// As for [`File::at`].
#[inline(always)]
pub unsafe fn descriptor_of(stream: usize) -> c_int {
    // SAFETY: the caller vouches for it.
    unsafe { File::at(stream) }.map_or(-1, File::descriptor)
}
