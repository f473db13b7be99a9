//! Rank 0 and a partner bounce messages of growing size; the other ranks sleep.

mod rally;
mod report;
mod sizes;

use std::time::Duration;

use clap::value_parser;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use self::rally::Timings;
use self::report::{Report, Row};
use crate::error::WorkloadError;
use crate::job::{self, ROOT};

/// Each size is visited this often, so that a busy moment on the machine spoils none entirely.
const SWEEPS: u32 = 5;
/// NetPIPE's alignment.
const ALIGNMENT: usize = 16 << 10;
const LONGEST_MESSAGE: i64 = i32::MAX as i64;

#[derive(clap::Args)]
pub struct Options {
    /// The smallest message
    #[arg(long, value_name = "BYTES", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(..=LONGEST_MESSAGE))]
    min_bytes: u32,
    /// The largest message; the default is NetPIPE's
    #[arg(long, value_name = "BYTES", default_value_t = 8 << 20)]
    #[arg(value_parser = value_parser!(u32).range(..=LONGEST_MESSAGE))]
    max_bytes: u32,
    /// The time to spend on each size, unless 5,000 round trips take less
    #[arg(long, value_name = "MS", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    ms_per_size: u32,
    /// The rank that answers rank 0
    #[arg(long, value_name = "RANK", default_value_t = 1, value_parser = value_parser!(i32).range(1..))]
    partner: i32,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Option<Report>, WorkloadError> {
    let &Options { min_bytes, max_bytes, ms_per_size, partner } = options;
    let (rank, ranks) = (world.rank(), world.size());
    if ranks == 1 {
        return Err(WorkloadError::Alone);
    }
    if partner >= ranks {
        return Err(WorkloadError::NoSuchPartner { partner, ranks });
    }
    if min_bytes > max_bytes {
        return Err(WorkloadError::NoSizes { min: min_bytes, max: max_bytes });
    }
    let plays = rank == ROOT || rank == partner;
    let length = if plays { max_bytes as usize + ALIGNMENT } else { 0 };
    let mut memory = job::allocate(world, length, b'p', "--max-bytes")?;
    if !plays {
        return Ok(None);
    }
    let padding = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    let buffer = &mut memory[padding..];

    let sizes = sizes::half_octaves(min_bytes as usize, max_bytes as usize);
    let budget = Duration::from_millis(ms_per_size.into()) / SWEEPS;
    let peer = world.process_at_rank(if rank == ROOT { partner } else { ROOT });
    let mut timings = vec![Timings::default(); sizes.len()];
    for _ in 0..SWEEPS {
        for (&bytes, timings) in sizes.iter().zip(&mut timings) {
            if rank == ROOT {
                rally::serve(&peer, &mut buffer[..bytes], budget, timings);
            } else {
                rally::answer(&peer, &mut buffer[..bytes]);
            }
        }
    }
    Ok((rank == ROOT).then(|| Report {
        ranks,
        partner,
        sizes: sizes
            .into_iter()
            .zip(timings)
            .map(|(bytes, times)| Row::new(bytes, times))
            .collect(),
    }))
}
