//! Calls from Python. Many lines share one native path, so each call reads the Python frames.

use rankscope_guest::memory::Probed;
use rankscope_guest::os::{self, shielded};
use rankscope_guest::python::{Interpreter, Mixed, NativeFrame, Reader};
use rankscope_rawlog::definition::Frame;

use super::module::Part;
use super::verdict::Place;
use crate::numbers;

/// The collector leaves out the frames of `import` and of mpi4py's helpers.
const SPARE_FRAMES: usize = 32;

/// A native path through the interpreter.
#[derive(Clone, Copy)]
pub struct PythonPath {
    pub hash: usize,
    /// As [`Reader::read_at_rest`] demands.
    is_at_rest: bool,
}

impl PythonPath {
    /// `is_plain` if the path is whole and passes no signal handler.
    pub fn of(
        python: &Interpreter,
        native: &[NativeFrame],
        is_plain: bool,
        hash: usize,
    ) -> Option<Self> {
        let outermost = native.iter().rposition(|frame| python.contains(frame.pc))?;
        // Beyond a thread's own function there is only the C library's.
        let is_pythons_thread = outermost + 2 >= native.len()
            || (python.is_program && os::thread_id() as u32 == std::process::id());
        Some(Self { hash, is_at_rest: is_plain && is_pythons_thread })
    }
}

/// Those of the thread that has made it.
pub struct PythonFrames {
    reader: Reader,
    thread: usize,
}

impl PythonFrames {
    pub fn of_this_thread() -> Self {
        Self { reader: Reader::default(), thread: os::posix_thread() }
    }

    /// Returns a hash of the whole path, if it has Python frames.
    #[allow(unsafe_code)]
    pub fn read(&mut self, python: &Interpreter, path: PythonPath) -> Option<usize> {
        let Self { reader, thread } = self;
        // SAFETY: the path is that of the present call, and shows all that this needs.
        let is_read = (path.is_at_rest && unsafe { reader.read_at_rest(python, *thread) })
            || shielded(|| {
                reader.read(python, &mut Probed::default(), *thread, numbers::script_line)
            });
        is_read.then(|| reader.hash(path.hash))
    }

    /// The frames that were read last, among the `places` of the native ones.
    pub fn mixed(
        &mut self,
        python: &Interpreter,
        (native, is_whole): (&[NativeFrame], bool),
        places: &[Place],
    ) -> Vec<Place> {
        let mut mixed = Vec::new();
        self.reader.mix(python, native, is_whole, |frame| match frame {
            Mixed::Native(index) => mixed.push(places[index]),
            Mixed::Python(line) => {
                mixed.push(Place { module: Frame::SCRIPT, offset: line as usize, ..<_>::default() })
            }
        });
        mixed
    }
}

/// So that the site begins at the user's line.
pub fn trim(path: &mut Vec<Place>, depth: usize) {
    path.retain(|place| place.part != Part::Mpi4py && place.module != 0);
    path.truncate(depth + SPARE_FRAMES);
}
