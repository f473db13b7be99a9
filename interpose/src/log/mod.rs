//! Writes the log. Each stream fills a block that is mapped from the `.rsopen` file; a full block
//! is appended to the `.rslog` file, and the mapping is used again.

mod digest;
mod heartbeat;
mod identity;
mod payloads;
mod store;
mod stream;
mod writer;

pub use heartbeat::start_heartbeat;
pub use identity::{describe_process, unique_name};
pub use store::{Log, LogError};
pub use stream::Stream;
