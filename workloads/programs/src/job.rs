//! What all ranks of a job do together, whatever the workload.

use std::time::Duration;
use std::{fs, thread};

use mpi::Rank;
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};
use rankscope_text::format;

use crate::error::WorkloadError;

/// The rank that prints.
pub const ROOT: Rank = 0;

const FIRST_NAP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_millis(20);

/// A barrier that leaves the processor to others. `MPI_Barrier` spins, which starves the working
/// ranks when ranks outnumber cores.
pub fn sleep_until_all_arrive(world: &SimpleCommunicator) {
    let mut barrier = world.immediate_barrier();
    let mut nap = FIRST_NAP;
    while let Err(pending) = barrier.test() {
        barrier = pending;
        thread::sleep(nap);
        nap = (nap + nap / 4).min(LONGEST_NAP);
    }
}

pub fn greatest<T: Equivalence + Copy>(world: &SimpleCommunicator, own: T) -> T {
    let mut result = own;
    world.all_reduce_into(&own, &mut result, SystemOperation::max());
    result
}

/// An error on any rank becomes one on all.
pub fn agree<T>(
    world: &SimpleCommunicator,
    own: Result<T, WorkloadError>,
) -> Result<T, WorkloadError> {
    let status = greatest(world, own.as_ref().err().map_or(0, |error| error.exit_status().into()));
    own.and_then(|value| match status {
        0i32 => Ok(value),
        _ => Err(WorkloadError::Elsewhere { status: status as u8 }),
    })
}

/// Runs `work` on rank 0 alone.
pub fn on_root<T>(
    world: &SimpleCommunicator,
    work: impl FnOnce() -> Result<T, WorkloadError>,
) -> Result<Option<T>, WorkloadError> {
    agree(world, (world.rank() == ROOT).then(work).transpose())
}

/// Runs `work` on the ranks that are `members`, while the others sleep.
pub fn on_some<T>(
    world: &SimpleCommunicator,
    members: impl Fn(Rank) -> bool,
    work: impl FnOnce(&SimpleCommunicator) -> Result<T, WorkloadError>,
) -> Result<Option<T>, WorkloadError> {
    if (0..world.size()).all(&members) {
        return work(world).map(Some);
    }
    let colour = if members(world.rank()) { Color::with_value(0) } else { Color::undefined() };
    let result = world.split_by_color(colour).map(|team| work(&team)).transpose();
    sleep_until_all_arrive(world);
    agree(world, result)
}

/// The numbers of ranks to measure on: those given, or else the powers of two and the job's size.
pub fn team_sizes(
    world: &SimpleCommunicator,
    given: &[Rank],
    least: Rank,
) -> Result<Vec<Rank>, WorkloadError> {
    let all = world.size();
    let mut sizes = given.to_vec();
    if sizes.is_empty() {
        sizes.extend((0..31).map(|power| 1 << power).filter(|size| (least..all).contains(size)));
        sizes.push(all.max(least));
    }
    sizes.sort_unstable();
    sizes.dedup();
    require_ranks(world, sizes[sizes.len() - 1])?;
    Ok(sizes)
}

pub fn require_ranks(world: &SimpleCommunicator, needed: Rank) -> Result<(), WorkloadError> {
    match world.size() {
        ranks if ranks < needed => Err(WorkloadError::bad_use(
            format!("this needs {needed} ranks, and the job has {ranks}"),
            format!("start it with `mpirun -n {needed}`"),
        )),
        _ => Ok(()),
    }
}

/// Whether a host has more of the ranks than it has processors.
pub fn is_crowded(world: &SimpleCommunicator) -> bool {
    let on_host = world.split_shared(0).size() as u32;
    greatest(world, i32::from(on_host > rankscope_job::host::cpus_online())) > 0
}

pub const CROWDED: &str = "Ranks outnumber processors, so the times include waiting for one.";

/// A vector whose pages are all in memory. If any rank cannot have its own, all ranks get an error
/// that blames `option`.
pub fn allocate<T: Clone>(
    world: &SimpleCommunicator,
    length: usize,
    fill: T,
    option: &str,
) -> Result<Vec<T>, WorkloadError> {
    let mut buffer = Vec::new();
    // An empty vector of bytes has the address 1, which is Open MPI's `MPI_IN_PLACE`.
    let refused = buffer.try_reserve_exact(length.max(1)).is_err();
    let bytes = (length as u64).saturating_mul(size_of::<T>() as u64);
    refuse_memory(world, refused.then_some(bytes), option)?;
    buffer.resize(length, fill);
    Ok(buffer)
}

/// Linux grants more memory than it has, and kills a rank that then uses it. This refuses first.
pub fn require_memory(
    world: &SimpleCommunicator,
    bytes_per_rank: u64,
    option: &str,
) -> Result<(), WorkloadError> {
    let needed = bytes_per_rank.saturating_mul(world.split_shared(0).size() as u64);
    refuse_memory(
        world,
        installed_bytes().filter(|&bytes| bytes < needed).and(Some(needed)),
        option,
    )
}

fn refuse_memory(
    world: &SimpleCommunicator,
    missing: Option<u64>,
    option: &str,
) -> Result<(), WorkloadError> {
    match greatest(world, missing.unwrap_or(0) as f64) as u64 {
        0 => Ok(()),
        bytes => Err(WorkloadError::bad_use(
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
