//! Numbers one rank's collectives: the k-th on a communicator is the k-th on every member.

use rankscope_calls::{Class, Flow, Function, Role};
use rankscope_trace::rows::Collective;
use rustc_hash::FxHashMap;

pub struct Instances {
    /// By the process's own number for the communicator.
    next: FxHashMap<u32, u64>,
    /// Nothing is missing so far. Otherwise only the tracer's own count can be trusted.
    unbroken: bool,
}

impl Instances {
    pub fn new(from_the_start: bool) -> Self {
        Self { next: FxHashMap::default(), unbroken: from_the_start }
    }

    pub fn lose_count(&mut self) {
        self.unbroken = false;
    }

    pub fn next(&mut self, comm: u32, tallied: Option<u64>) -> Option<u64> {
        let next = self.next.entry(comm).or_default();
        *next += 1;
        tallied.or(self.unbroken.then_some(*next - 1))
    }
}

/// No member returns before all have entered, whatever the algorithm.
pub fn synchronises(function: &Function, row: &Collective) -> bool {
    let same_everywhere = !function.has(Role::RecvCounts) && row.bytes_received > 0;
    match function.class {
        Class::Collective(Flow::Barrier) => true,
        Class::Collective(Flow::Allgather | Flow::Alltoall) => same_everywhere,
        // The scans share its flow.
        _ => same_everywhere && function.name == "MPI_Allreduce",
    }
}
