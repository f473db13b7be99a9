//! Turns a stopped thread's stack into the frames that the log has.

use std::sync::OnceLock;

use rankscope_guest::memory::Memory;
use rankscope_guest::python::{Mixed, NativeFrame, Reader};
use rankscope_guest::unwind::{Stopped, Unwinder, Visited, Walked};
use rankscope_rawlog::definition::Frame;

use super::queue::{self, PathFrame};
use crate::{numbers, python, symbols};

/// The function that all calls of MPI pass through. Its stack pointer points to the symbol's index.
pub static MPI_ENTRY: OnceLock<usize> = OnceLock::new();

/// The outer frames of a deeper stack are left out.
const MOST_FRAMES: usize = 256;

#[derive(Default)]
pub struct PathFinder {
    unwinder: Unwinder,
    /// Innermost first.
    frames: Vec<PathFrame>,
    python: Reader,
    native: Vec<NativeFrame>,
    /// What each native frame adds to the path.
    steps: Vec<Step>,
}

#[derive(Clone, Copy)]
enum Step {
    Frame(PathFrame),
    Mpi(u16),
    Nothing,
}

impl PathFinder {
    /// False if the stack of the thread with that `pthread_t` cannot be read now.
    pub fn read(&mut self, thread: usize, from: Stopped, memory: &mut impl Memory) -> bool {
        let Some(walked) = self.unwinder.walk(from, memory) else { return false };
        let (frames, mut inner_function, mut is_whole) = (&mut self.frames, 0, walked.is_whole);
        frames.clear();
        self.native.clear();
        self.steps.clear();
        for (depth, visited) in walked.frames().enumerate() {
            let function = visited.function_start;
            // A function that calls itself counts once, or there would be no end of paths.
            let is_recursion =
                function != 0 && std::mem::replace(&mut inner_function, function) == function;
            self.native.push(NativeFrame { pc: visited.address, sp: visited.sp });
            self.steps.push(match mpi_function(&visited, memory).filter(|_| depth > 0) {
                Some(id) => Step::Mpi(id),
                None if is_recursion => Step::Nothing,
                None => native(&walked, &visited, memory).map_or(Step::Nothing, Step::Frame),
            });
        }
        let mut take = |step| match step {
            Step::Frame(frame) => frames.push(frame),
            Step::Mpi(id) => {
                frames.clear();
                frames.push(PathFrame::other(Frame::MPI, id.into()));
            }
            Step::Nothing => {}
        };
        if let Some(python) = python::interpreter()
            && self.native.iter().any(|frame| python.contains(frame.pc))
            && self.python.read(python, memory, thread, numbers::script_line)
        {
            self.python.mix(python, &self.native, is_whole, |frame| match frame {
                Mixed::Native(index) => take(self.steps[index]),
                Mixed::Python(line) => {
                    take(Step::Frame(PathFrame::other(Frame::SCRIPT, line.into())))
                }
            });
            is_whole &= !self.python.is_cut();
        } else {
            self.steps.iter().copied().for_each(take);
        }
        if !is_whole || frames.len() > MOST_FRAMES {
            frames.truncate(MOST_FRAMES);
            frames.push(PathFrame::other(Frame::UNKNOWN, 0));
        }
        !frames.is_empty()
    }

    /// Of the path that was read last.
    pub fn number(&self) -> u32 {
        queue::path_number(&self.frames)
    }
}

fn mpi_function(visited: &Visited, memory: &mut impl Memory) -> Option<u16> {
    (MPI_ENTRY.get() == Some(&visited.function_start)).then_some(())?;
    symbols::function(memory.word(visited.sp)?)
}

/// `None` for code whose time counts as its caller's.
fn native(walked: &Walked, visited: &Visited, memory: &mut impl Memory) -> Option<PathFrame> {
    let Some(loaded) = visited.loaded else { return Some(PathFrame::other(Frame::NO_MODULE, 0)) };
    let is_tracer = MPI_ENTRY.get().is_some_and(|entry| loaded.code.contains(entry));
    (!is_tracer && !loaded.is_kernels()).then_some(())?;
    let module = loaded.number.get().copied().or_else(|| {
        let id = numbers::module(&walked.object(loaded, memory)?, visited.address).id;
        Some(*loaded.number.get_or_init(|| id))
    })?;
    let [offset, function_start] = [visited.address + 1, visited.function_start]
        .map(|at| at.saturating_sub(loaded.base) as u64);
    Some(PathFrame { module, offset, function_start })
}
