//! Buffers that every rank gets, or none.

use std::fs;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_text::format;

use crate::error::{Result, bad_use};
use crate::job::greatest;

/// A vector whose pages are all in memory. If any rank cannot have its own, all ranks get an error
/// that blames `option`.
pub fn allocate<T: Clone>(
    world: &SimpleCommunicator,
    length: usize,
    fill: T,
    option: &str,
) -> Result<Vec<T>> {
    let mut buffer = Vec::new();
    // An empty vector of bytes has the address 1, which is Open MPI's `MPI_IN_PLACE`.
    let refused = buffer.try_reserve_exact(length.max(1)).is_err();
    let bytes = (length as u64).saturating_mul(size_of::<T>() as u64);
    refuse(world, refused.then_some(bytes), option)?;
    buffer.resize(length, fill);
    Ok(buffer)
}

/// Linux grants more memory than it has, and kills a rank that then uses it. This refuses first.
pub fn require(world: &SimpleCommunicator, bytes_per_rank: u64, option: &str) -> Result<()> {
    let needed = bytes_per_rank.saturating_mul(world.split_shared(0).size() as u64);
    let is_missing = installed_bytes().is_some_and(|installed| installed < needed);
    refuse(world, is_missing.then_some(needed), option)
}

fn refuse(world: &SimpleCommunicator, missing: Option<u64>, option: &str) -> Result<()> {
    match greatest(world, missing.unwrap_or(0) as f64) as u64 {
        0 => Ok(()),
        bytes => Err(bad_use(
            format!("a host cannot provide {} of memory", format::bytes(bytes)),
            format!("lower {option}"),
        )),
    }
}

fn installed_bytes() -> Option<u64> {
    let text = fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.split("MemTotal:").nth(1)?.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
