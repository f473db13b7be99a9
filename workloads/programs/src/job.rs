//! What all ranks of a job do together, whatever the workload.

use std::thread;
use std::time::Duration;

use mpi::Rank;
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives, Equivalence};
use rankscope_job::host::cpus_online;

use crate::error::{Result, WorkloadError, bad_use};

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

pub fn on_any_rank(world: &SimpleCommunicator, holds: bool) -> bool {
    greatest(world, i32::from(holds)) > 0
}

/// An error on any rank becomes one on all.
pub fn agree<T>(world: &SimpleCommunicator, own: Result<T>) -> Result<T> {
    let status = greatest(world, own.as_ref().err().map_or(0, |error| error.exit_status().into()));
    own.and_then(|value| match status {
        0i32 => Ok(value),
        _ => Err(WorkloadError::Elsewhere { status: status as u8 }),
    })
}

/// Runs `work` on rank 0 alone.
pub fn on_root<T>(
    world: &SimpleCommunicator,
    work: impl FnOnce() -> Result<T>,
) -> Result<Option<T>> {
    agree(world, (world.rank() == ROOT).then(work).transpose())
}

/// Runs `work` on the ranks that are `members`, while the others sleep.
pub fn on_some<T>(
    world: &SimpleCommunicator,
    members: impl Fn(Rank) -> bool,
    work: impl FnOnce(&SimpleCommunicator) -> Result<T>,
) -> Result<Option<T>> {
    if (0..world.size()).all(&members) {
        return work(world).map(Some);
    }
    let colour = if members(world.rank()) { Color::with_value(0) } else { Color::undefined() };
    let result = world.split_by_color(colour).map(|team| work(&team)).transpose();
    sleep_until_all_arrive(world);
    agree(world, result)
}

/// The numbers of ranks to measure on: those given, or else the powers of two and the job's size.
pub fn team_sizes(world: &SimpleCommunicator, given: &[Rank], least: Rank) -> Result<Vec<Rank>> {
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

pub fn require_ranks(world: &SimpleCommunicator, needed: Rank) -> Result<()> {
    let ranks = world.size();
    if ranks < needed {
        let cause = format!("this needs {needed} ranks, and the job has {ranks}");
        return Err(bad_use(cause, format!("start it with `mpirun -n {needed}`")));
    }
    Ok(())
}

/// Whether a host has more of the ranks than it has processors.
pub fn is_crowded(world: &SimpleCommunicator) -> bool {
    on_any_rank(world, world.split_shared(0).size() as u32 > cpus_online())
}
