//! Reads the arguments of calls, and asks the MPI library questions, in any of three ABIs.

mod abi;
mod arguments;
pub mod collective;
pub mod comms;
mod completions;
mod datatypes;
mod groups;
mod ignored_statuses;
mod library;
mod messages;
#[doc(hidden)]
pub mod pmpi;
mod transfers;
mod windows;
mod world;

pub use abi::{Family, Handle, StatusStorage, UNDEFINED};
pub use arguments::{Arguments, Buffer, Direction, Entrance};
pub use datatypes::Contents;
pub use groups::{CommGroups, Group, Membership};
pub use library::{Mpi, is_loaded, was_initialised};
pub use messages::{Message, Unfinished};
pub use pmpi::{Code, ERROR};
pub use windows::Exposure;
pub use world::World;
