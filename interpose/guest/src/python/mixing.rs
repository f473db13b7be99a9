//! Puts Python's frames in the place of the interpreter's native ones.

use super::interpreter::Interpreter;
use super::layout::Chain;
use super::reader::{Frame, Reader};

#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub pc: usize,
    pub sp: usize,
}

pub enum Mixed {
    /// Its place among the native frames.
    Native(usize),
    /// The id of its line.
    Python(u32),
}

impl Reader {
    /// Visits the whole path, given the `native` one, after frames have been read. Both have the
    /// innermost first. A function that calls itself counts once.
    pub fn mix(
        &mut self,
        python: &Interpreter,
        native: &[NativeFrame],
        is_whole: bool,
        mut visit: impl FnMut(Mixed),
    ) {
        if let Chain::Objects { .. } = python.layout.frame.chain {
            self.anchor_by_count(python, native, is_whole);
        }
        let (mut frames, mut inner_code) = (self.frames.iter().peekable(), 0);
        for (index, frame) in native.iter().enumerate() {
            if !python.contains(frame.pc) {
                visit(Mixed::Native(index));
                inner_code = 0;
            }
            // The stack grows downwards. The last takes those whose native frames were not found.
            let end = native.get(index + 1).map(|caller| caller.sp);
            let is_here = |frame: &&Frame| end.is_none_or(|end| (1..end).contains(&frame.anchor));
            while let Some(frame) = frames.next_if(is_here) {
                if std::mem::replace(&mut inner_code, frame.code) != frame.code {
                    visit(Mixed::Python(frame.line));
                }
            }
            if self.is_cut() && frames.peek().is_none() {
                return;
            }
        }
    }

    /// Pairs the frames with the calls of the evaluator.
    fn anchor_by_count(&mut self, python: &Interpreter, native: &[NativeFrame], is_whole: bool) {
        let sized = || native.windows(2).map(|pair| (pair[0], pair[1].sp.wrapping_sub(pair[0].sp)));
        let is_evaluator = |frame: NativeFrame| python.evaluator.contains(&frame.pc);
        let size = sized().rfind(|&(frame, _)| is_evaluator(frame)).map(|(_, size)| size);
        // The compiler has moved its rarely used code elsewhere, where only the frame's size tells it.
        let lacks_some =
            native.iter().filter(|&&frame| is_evaluator(frame)).count() < self.frames.len();
        let is_rare_part = |frame: NativeFrame, own| {
            lacks_some && is_whole && python.contains(frame.pc) && Some(own) == size
        };
        let calls = sized().filter(|&(frame, own)| is_evaluator(frame) || is_rare_part(frame, own));
        let mut calls = Vec::from_iter(calls.map(|(frame, _)| frame.sp));
        // The innermost call may not have linked its frame yet, or the frame may have no call yet.
        if is_whole && !self.is_cut() {
            let innermost = native.iter().find(|frame| python.contains(frame.pc));
            calls.reverse();
            calls.resize(self.frames.len(), innermost.map_or(0, |frame| frame.sp));
            calls.reverse();
        }
        self.frames.iter_mut().zip(calls).for_each(|(frame, sp)| frame.anchor = sp);
    }
}
