//! The Python frames of a thread, read from CPython's memory.
//!
//! Nothing here takes the interpreter's lock or calls it, so it works in a signal handler at any
//! instruction, and on another thread's frames. What it then reads may be half-written, so it takes
//! nothing for a frame that does not point into a code object.

mod code;
mod interpreter;
mod layout;
mod line_table;
mod mixing;
mod objects;
mod reader;

pub use interpreter::{Interpreter, Unsupported};
pub use mixing::{Mixed, NativeFrame};
pub use reader::Reader;
