//! Finds CPython in the process, and a thread's state in CPython.

use std::ops::Range;

use super::layout::{self, Layout, Threads};
use super::objects::field;
use crate::elf::{self, Object};
use crate::memory::{Memory, Probed};

const EVALUATOR: &str = "_PyEval_EvalFrameDefault";

pub struct Interpreter {
    pub(super) layout: Layout,
    runtime: usize,
    pub(super) code_type: usize,
    /// The native function that runs bytecode.
    pub(super) evaluator: Range<usize>,
    /// All of its module's machine code; only the evaluator, if it is linked into another program.
    code: Range<usize>,
    /// The program is `python` itself.
    pub is_program: bool,
}

/// Such as `Python 3.16`.
pub struct Unsupported(pub String);

impl Interpreter {
    /// `None` if `object` is no CPython. Call it shielded.
    pub fn in_object(object: &Object) -> Option<Result<Self, Unsupported>> {
        object.lookup("Py_GetVersion")?;
        let has = |symbol| object.lookup(symbol).is_some();
        let version = object.lookup("Py_Version").and_then(|at| Probed::default().word(at));
        let (minor, is_final) = match version {
            Some(version) => ((version >> 16) as u8, version >> 4 & 15 >= 0xc),
            None if has("Py_NewRef") => (10, true),
            None if has("PyFrame_GetCode") => (9, true),
            None => return Some(Err(Unsupported(format!("Python before 3.{}", layout::OLDEST)))),
        };
        let kind = match () {
            () if has("_Py_NegativeRefcount") => "a debug build of ",
            () if has("_Py_DecRefShared") => "a free-threaded build of ",
            () if minor > layout::NEWEST => "",
            () if !is_final => "an alpha or beta of ",
            () => match Self::describe(object, minor) {
                Some(interpreter) => return Some(Ok(interpreter)),
                None => "this build of ",
            },
        };
        Some(Err(Unsupported(format!("{kind}Python 3.{minor}"))))
    }

    fn describe(object: &Object, minor: u8) -> Option<Self> {
        let (mut layout, runtime) = (Layout::of(minor)?, elf::find_symbol("_PyRuntime")?);
        if minor >= 13 {
            layout.threads = published(runtime, layout.threads)?;
        }
        let evaluator = object.extent_of(EVALUATOR)?;
        let path = std::env::current_exe().unwrap_or_default();
        let is_program = path.file_name().is_some_and(|name| is_pythons(name.as_encoded_bytes()));
        let has_own_module =
            is_pythons(object.file_name()) || (is_program && object.name.is_empty());
        Some(Self {
            layout,
            runtime,
            code_type: elf::find_symbol("PyCode_Type")?,
            code: if has_own_module { object.code()? } else { evaluator.clone() },
            evaluator,
            is_program,
        })
    }

    #[inline]
    pub fn contains(&self, address: usize) -> bool {
        self.code.contains(&address)
    }

    /// It may have freed the states of other threads than the one that ends it.
    #[inline]
    pub(super) fn is_ending(&self, memory: &mut impl Memory) -> bool {
        field(memory, self.runtime, self.layout.threads.finalizing) != Some(0)
    }

    /// The main interpreter's state of the thread that started last.
    pub(super) fn newest_state(&self, memory: &mut impl Memory) -> Option<usize> {
        let threads = &self.layout.threads;
        let main = field(memory, self.runtime, threads.newest_interpreter + 8)?;
        field(memory, main, threads.newest_thread)
    }
}

/// Such as `python3.11`, `libpython3.13.so.1.0` or Red Hat's `platform-python`.
fn is_pythons(file_name: &[u8]) -> bool {
    let starts = [&b"python"[..], b"libpython", b"platform-python"];
    let rest = starts.iter().find_map(|start| file_name.strip_prefix(*start));
    rest.is_some_and(|rest| rest.first().is_none_or(u8::is_ascii_digit))
}

fn published(runtime: usize, places: Threads) -> Option<Threads> {
    let mut memory = Probed::default();
    let mut at = |place| field(&mut memory, runtime, place);
    (at(0)?.to_ne_bytes() == *b"xdebugpy").then_some(())?;
    Some(Threads {
        finalizing: at(places.finalizing)?,
        newest_interpreter: at(places.newest_interpreter)?,
        newest_thread: at(places.newest_thread)?,
        thread_id: at(places.thread_id)?,
        current: at(places.current)?,
    })
}
