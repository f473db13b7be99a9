//! What the processor's path and the GPU's share: limits, errors and the offsets of buckets.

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

pub fn check_buckets(buckets: usize) -> Result<(), Error> {
    if (1..=MOST_BUCKETS).contains(&buckets) { Ok(()) } else { Err(Error::Buckets(buckets)) }
}

/// Returns the length.
pub fn check_lengths(mut lengths: impl Iterator<Item = usize>) -> Result<usize, Error> {
    lengths.next().filter(|&first| lengths.all(|other| other == first)).ok_or(Error::Lengths)
}

/// Where each bucket begins, and where the last one ends.
pub fn offsets(counts: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut all = vec![0];
    counts.for_each(|count| all.push(all[all.len() - 1] + count));
    all
}
