//! Moves 32-bit keys, with or without values, into up to 256 contiguous buckets that a function of
//! the key chooses. Keys keep their order within a bucket. A radix sort is built on that.
//!
//! ```
//! use rankscope_multisplit::Cpu;
//!
//! let (keys, mut split) = ([7, 2, 9, 4, 3], [0; 5]);
//! let offsets = Cpu::default().multisplit([&keys], [&mut split], 2, |key| key % 2)?;
//! assert_eq!((split, offsets), ([2, 4, 7, 9, 3], vec![0, 2, 5]));
//! # Ok::<(), rankscope_multisplit::Error>(())
//! ```
//!
//! Data is a list of columns: the keys, and then the values if there are any.

mod buckets;
mod cpu;
#[cfg(feature = "gpu")]
pub mod gpu;

pub use buckets::{Error, MOST_BUCKETS};
pub use cpu::Cpu;
pub use cpu::pages::room;
