//! Writes the log. Each stream fills a block that has its place in the `.rsopen` file; a full block
//! is appended to the `.rslog` file, or only added up, and the place is used again.

mod budget;
mod digest;
mod error;
mod identity;
mod open_block;
mod open_file;
mod payloads;
mod region_times;
mod sealed_file;
mod shared;
mod state;
mod store;
mod writer;

pub use digest::Past;
pub use error::LogError;
pub use identity::{describe_process, unique_name};
pub use open_file::COPY_EVERY;
pub use shared::Log;
pub use writer::{BlockWriter, FULL};
