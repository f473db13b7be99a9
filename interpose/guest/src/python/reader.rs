//! Walks a thread's frames.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::code::{Codes, Define};
use super::interpreter::Interpreter;
use super::layout::Chain;
use super::objects::{LENGTH, TYPE, field, int};
use crate::memory::{Copied, Memory};

/// Above Python's usual limit. It also ends a walk that a half-written link has sent in a circle.
const MOST_FRAMES: usize = 1024;
const MOST_THREADS: usize = 4096;
const NEXT_STATE: usize = 8;
/// In a record of [`Chain::Records`].
const INNERMOST: usize = 8;
const RECORD_BEFORE: usize = 16;
/// A frame's owner is this or above if it is a stand-in.
const STAND_IN: u8 = 3;

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub code: usize,
    pub line: u32,
    /// An address in the native frame that evaluates it; 0 if that is unknown.
    pub anchor: usize,
}

/// For one user at a time. A signal handler needs its own.
#[derive(Default)]
pub struct Reader {
    codes: Codes,
    /// Of the thread that was read last.
    state: usize,
    /// Innermost first.
    pub(super) frames: Vec<Frame>,
    is_cut: bool,
}

impl Reader {
    /// Reads the frames of the thread with that `pthread_t`. False if it has none, or they are just
    /// changing. Call it shielded.
    pub fn read(
        &mut self,
        python: &Interpreter,
        memory: &mut impl Memory,
        thread: usize,
        define: Define,
    ) -> bool {
        if self.read_state(python, memory, thread, Some(define)) {
            return true;
        }
        // The other threads may free their states at any moment.
        let memory = &mut Copied::default();
        self.state = python.newest_state(memory).unwrap_or(0);
        for _ in 0..MOST_THREADS {
            // A new thread's state has its parent's id at first, but no frames.
            if self.state == 0 || self.read_state(python, memory, thread, Some(define)) {
                return self.state != 0;
            }
            self.state = field(memory, self.state, NEXT_STATE).unwrap_or(0);
        }
        self.state = 0;
        false
    }

    /// As [`Self::read`] without a system call, and so false for any new line.
    ///
    /// # Safety
    /// `thread` is the calling thread, and this reader reads no other. Python has started it, and so
    /// keeps its state. It is in a function that Python has called, so its frames are at rest.
    #[allow(unsafe_code)]
    #[inline]
    pub unsafe fn read_at_rest(&mut self, python: &Interpreter, thread: usize) -> bool {
        !python.is_ending(&mut AtRest) && self.read_state(python, &mut AtRest, thread, None)
    }

    /// Of the frames that were read last, and their places among the native ones.
    #[inline]
    pub fn hash(&self, seed: usize) -> usize {
        let mut hasher = FxHasher::with_seed(seed);
        self.frames.iter().for_each(|frame| (frame.line, frame.anchor).hash(&mut hasher));
        hasher.finish() as usize
    }

    /// The outer frames were too many.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    #[inline]
    fn read_state(
        &mut self,
        python: &Interpreter,
        memory: &mut impl Memory,
        thread: usize,
        define: Option<Define>,
    ) -> bool {
        field(memory, self.state, python.layout.threads.thread_id) == Some(thread)
            && self.walk(python, memory, define).is_some()
            && !self.frames.is_empty()
    }

    fn walk(
        &mut self,
        python: &Interpreter,
        memory: &mut impl Memory,
        define: Option<Define>,
    ) -> Option<()> {
        let layout = &python.layout;
        self.frames.clear();
        let current = field(memory, self.state, layout.threads.current)?;
        let (mut frame, mut record) = match layout.frame.chain {
            Chain::Records => (field(memory, current, INNERMOST)?, current),
            Chain::StandIns { is_indirect: true, .. } => (field(memory, current, 0)?, 0),
            _ => (current, 0),
        };
        for _ in 0..3 * MOST_FRAMES {
            if frame == 0 || self.frames.len() == MOST_FRAMES {
                break;
            }
            let previous = field(memory, frame, layout.frame.previous)?;
            if record != 0 {
                record = record_of(memory, frame, record)?;
            }
            if let Chain::StandIns { owner, .. } = layout.frame.chain
                && int(memory, frame + owner)? as u8 >= STAND_IN
            {
                let evaluated = self.frames.iter_mut().rev().take_while(|inner| inner.anchor == 0);
                evaluated.for_each(|inner| inner.anchor = frame);
            } else if let Some(place) = place(python, memory, frame)? {
                let line = self.codes.line(memory, layout, place, define)?;
                self.frames.push(Frame { code: place.0, line, anchor: record });
            }
            frame = previous;
        }
        self.is_cut = frame != 0;
        Some(())
    }
}

/// Only for [`Reader::read_at_rest`].
struct AtRest;

impl Memory for AtRest {
    #[inline(always)]
    #[allow(unsafe_code)]
    fn read(&mut self, address: usize, into: &mut [u8]) -> Option<()> {
        // SAFETY: a checked walk has found the thread's state and proved the layout. The state lives
        // until the interpreter ends, and keeps alive all that is reached from it.
        unsafe { (address as *const u8).copy_to_nonoverlapping(into.as_mut_ptr(), into.len()) };
        Some(())
    }
}

/// `record` is that of the frame which `frame` has called.
#[inline]
fn record_of(memory: &mut impl Memory, frame: usize, record: usize) -> Option<usize> {
    let before = field(memory, record, RECORD_BEFORE)?;
    Some(if field(memory, before, INNERMOST) == Some(frame) { before } else { record })
}

/// The code object and the offset in its bytecode, unless the frame is still being set up.
#[inline]
fn place(
    python: &Interpreter,
    memory: &mut impl Memory,
    frame: usize,
) -> Option<Option<(usize, usize)>> {
    let layout = &python.layout;
    // Since 3.14 the lowest bits say how the reference is counted.
    let code = field(memory, frame, layout.frame.code)? & !3;
    (field(memory, code, TYPE)? == python.code_type).then_some(())?;
    let offset = match (layout.frame.chain, layout.code.instructions) {
        (Chain::Objects { unit }, _) => {
            int(memory, frame + layout.frame.instruction)?.max(0) as isize * unit
        }
        (_, instructions) => {
            let (bytecode, setup) = instructions?;
            let offset =
                field(memory, frame, layout.frame.instruction)?.wrapping_sub(code + bytecode);
            let units = field(memory, code, LENGTH)?;
            (offset.wrapping_add(2) / 2 <= units).then_some(())?;
            if (offset as isize) < 2 * int(memory, code + setup)? as isize {
                return Some(None);
            }
            offset as isize
        }
    };
    Some(Some((code, offset as usize)))
}
