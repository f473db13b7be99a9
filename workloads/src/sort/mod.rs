//! Parallel odd-even transposition sort: each rank sorts its block, then splits it with one
//! neighbour or the other, in as many phases as there are ranks.

mod exchange;
mod keys;
mod phase;
mod report;
mod verify;

use std::mem;
use std::time::Instant;

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use self::exchange::Variant;
use self::keys::{Key, Layout};
use self::report::Report;
use self::verify::Digest;
use crate::error::WorkloadError;
use crate::job::{self, ROOT};

#[derive(clap::Args)]
pub struct Options {
    /// How partners swap their blocks
    #[arg(long, value_enum, default_value_t)]
    variant: Variant,
    /// The number of keys on all ranks together
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    keys: u64,
    /// Chooses the keys, which do not depend on the number of ranks
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Option<Report>, WorkloadError> {
    let &Options { variant, keys, seed } = options;
    let (rank, ranks) = (world.rank(), world.size());
    let layout = Layout::new(keys, ranks);
    if i32::try_from(layout.block).is_err() {
        return Err(WorkloadError::BlockTooLong { keys, block: layout.block });
    }
    let allocate = |length: u64| job::allocate(world, length as usize, keys::PADDING, "--keys");
    let mut block = allocate(layout.block)?;
    let mut theirs = allocate(if ranks > 1 { layout.block } else { 0 })?;
    let mut merged = allocate(theirs.len() as u64)?;

    let positions = layout.positions(rank);
    let held = (positions.end - positions.start) as usize;
    for (key, position) in block.iter_mut().zip(positions.clone()) {
        *key = keys::generate(seed, position);
    }
    let before = Digest::of(&block[..held], positions.start);

    world.barrier();
    let start = Instant::now();
    block.sort_unstable();
    let local_sort_s = start.elapsed().as_secs_f64();
    transpose(world, variant, &mut block, &mut theirs, &mut merged);
    let mut slowest = [0.0; 2];
    let own = [local_sort_s, start.elapsed().as_secs_f64()];
    world.all_reduce_into(&own[..], &mut slowest[..], SystemOperation::max());

    let after = Digest::of(&block[..held], positions.start);
    let checksum = verify::check(&before.of_all_ranks(world), &after.of_all_ranks(world))
        .map_err(WorkloadError::WrongResult)?;
    let [local_sort_s, time_s] = slowest;
    Ok((rank == ROOT).then(|| Report {
        variant,
        ranks,
        keys,
        seed,
        time_s,
        local_sort_s,
        verified: true,
        checksum: format!("{checksum:016x}"),
    }))
}

fn transpose(
    world: &SimpleCommunicator,
    variant: Variant,
    block: &mut Vec<Key>,
    theirs: &mut [Key],
    merged: &mut Vec<Key>,
) {
    let (rank, ranks) = (world.rank(), world.size());
    for phase in 0..ranks {
        let partner = phase::partner(rank, ranks, phase);
        variant.swap(world, partner, block, theirs);
        if let Some(partner) = partner {
            phase::keep_half(rank < partner, block, theirs, merged);
            mem::swap(block, merged);
        }
    }
}
