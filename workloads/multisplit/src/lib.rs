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

mod cpu;
#[cfg(feature = "gpu")]
pub mod gpu;

pub use cpu::Cpu;
pub use cpu::pages::room;

pub const MOST_BUCKETS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("there are {0} buckets\nfix: use from 1 to 256")]
    Buckets(usize),
    #[error(
        "the key {key} is in bucket {bucket}, and there are {buckets}\nfix: return a number below {buckets}"
    )]
    OutOfRange { key: u32, bucket: u32, buckets: usize },
    #[error(
        "the bucket function gave a key two different buckets\nfix: let it depend on the key alone"
    )]
    Inconsistent,
    #[error(
        "the columns differ in length or number\nfix: give each key a value, and room for each in the output"
    )]
    Lengths,
    #[error(
        "{keys} keys do not fit in a buffer of the device, which holds {most}\nfix: use fewer keys, or the processor"
    )]
    TooLarge { keys: usize, most: usize },
    #[error(
        "there is no Vulkan device with subgroup operations\nfix: install the GPU's Vulkan driver, or use the processor"
    )]
    NoDevice,
    #[error(
        "the bucket function does not compile: {0}\nfix: define `fn bucket(key: u32) -> u32` in WGSL"
    )]
    Function(String),
    #[error("the device failed: {0}\nfix: use fewer keys, or the processor")]
    Device(String),
}

fn check_buckets(buckets: usize) -> Result<(), Error> {
    if (1..=MOST_BUCKETS).contains(&buckets) { Ok(()) } else { Err(Error::Buckets(buckets)) }
}

/// Returns the length.
fn check_lengths(mut lengths: impl Iterator<Item = usize>) -> Result<usize, Error> {
    lengths.next().filter(|&first| lengths.all(|it| it == first)).ok_or(Error::Lengths)
}

/// Where each bucket begins, and where the last one ends.
fn offsets(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut all = vec![0];
    counts.for_each(|count| all.push(all[all.len() - 1] + count));
    all
}
