//! Text as people read and type it: numbers, sizes, files in their encodings, and secrets to hide.

#[cfg(feature = "decode")]
mod decode;
pub mod format;
pub mod secrets;
mod size;

#[cfg(feature = "decode")]
pub use decode::{decode, decoding};
pub use size::parse_bytes;
