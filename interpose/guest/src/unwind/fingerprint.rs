//! The few words of a stack from which its call path follows. To compare them is several times
//! quicker than to unwind.
#![allow(unsafe_code)]

use super::rule::{Rule, Saved};
use crate::frame::Registers;
use crate::os::Stack;

/// The raw pointers keep it on the thread whose stack they point into.
#[derive(Clone, Default)]
pub struct Fingerprint {
    pc: usize,
    sp: usize,
    /// The first frame's, if the path depends on it.
    fp: Option<usize>,
    words: Vec<(*const usize, usize)>,
    /// Where the present frame's frame pointer was saved, unless that is in `words` or `fp`.
    /// Optimised code keeps data in that register, so it counts only once a rule needs it.
    unused_fp: Option<*const usize>,
    has_restored_fp: bool,
}

impl Fingerprint {
    pub fn restart(&mut self, first: Registers) {
        self.words.clear();
        let words = std::mem::take(&mut self.words);
        *self = Self { pc: first.pc, sp: first.sp, words, ..Self::default() };
    }

    /// Unwinds a frame of this thread's stack, and takes in what the result depends on.
    #[inline]
    pub fn step(&mut self, rule: Rule, frame: Registers, stack: &Stack) -> Option<Registers> {
        if rule.needs_frame_pointer() {
            self.words.extend(self.unused_fp.take().map(|slot| (slot, frame.fp)));
            self.fp = self.fp.or((!self.has_restored_fp).then_some(frame.fp));
        }
        rule.caller(frame, 0, |address, saved| {
            let word = stack.read(address, self.sp)?;
            match saved {
                Saved::FramePointer => {
                    (self.unused_fp, self.has_restored_fp) = (Some(address as _), true)
                }
                Saved::Other => self.words.push((address as _, word)),
            }
            Some(word)
        })
    }

    /// Whether a live frame with these registers has the same callers.
    #[inline(always)]
    pub fn fits(&self, frame: Registers) -> bool {
        (self.pc, self.sp) == (frame.pc, frame.sp)
            && self.fp.is_none_or(|fp| fp == frame.fp)
            // SAFETY: each word has been read before, on this thread's stack, which never shrinks.
            && self.words.iter().all(|&(slot, word)| unsafe { slot.read_volatile() } == word)
    }
}
