//! Text as people read and type it: numbers, sizes, times, files in their encodings, and
//! secrets to hide.

#[cfg(feature = "decode")]
mod decode;
mod duration;
pub mod format;
pub mod paths;
pub mod secrets;
mod size;
#[cfg(feature = "decode")]
mod unpack;

#[cfg(feature = "decode")]
pub use decode::{decode, decoding};
pub use duration::{parse_duration, parse_duration_or_seconds};
pub use size::parse_bytes;
#[cfg(feature = "decode")]
pub use unpack::open_unpacked;
