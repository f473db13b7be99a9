//! Reads the arguments of calls, and asks the MPI library local questions, in any of three ABIs.

mod abi;
mod arguments;
mod library;

pub use abi::Family;
pub use arguments::{Arguments, Status, StatusStorage};
pub(crate) use library::call_by_name;
pub use library::{Handle, Mpi, is_loaded, was_initialised};
