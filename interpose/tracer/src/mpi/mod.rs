//! Reads the arguments of calls, and asks the MPI library local questions, in any of three ABIs.

mod abi;
mod arguments;
pub mod comms;
mod library;
mod statuses;

pub use abi::Family;
pub use arguments::{Arguments, Status};
pub use library::{Handle, Mpi, is_loaded, was_initialised};
pub(crate) use library::{call_by_name, code_by_name};
pub use statuses::StatusStorage;
