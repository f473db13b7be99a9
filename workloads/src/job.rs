//! What all ranks of a job do together, whatever the workload.

use std::thread;
use std::time::Duration;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::CommunicatorCollectives;

use crate::error::WorkloadError;

/// The rank that prints.
pub const ROOT: mpi::Rank = 0;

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

/// A vector whose pages are all in memory. If any rank cannot have its own, all ranks get an error
/// that blames `option`.
pub fn allocate<T: Clone>(
    world: &SimpleCommunicator,
    length: usize,
    fill: T,
    option: &'static str,
) -> Result<Vec<T>, WorkloadError> {
    let mut buffer = Vec::new();
    let refused = buffer.try_reserve_exact(length).is_err();
    let refused_bytes = if refused { length as u64 * size_of::<T>() as u64 } else { 0 };
    let mut bytes = 0;
    world.all_reduce_into(&refused_bytes, &mut bytes, SystemOperation::max());
    if bytes > 0 {
        return Err(WorkloadError::OutOfMemory { bytes, option });
    }
    buffer.resize(length, fill);
    Ok(buffer)
}
