//! Rank 0 and a partner bounce messages of growing size; the other ranks sleep.

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use super::pool::{Buffers, Pool, past_all_caches};
use super::report::{Measurement, Measurements};
use super::sizes::Sizes;
use super::{Pair, rally};
use crate::error::WorkloadError;
use crate::job::{self, ROOT};
use crate::timing::Timing;

/// Each size is visited this often, so that a busy moment on the machine spoils none entirely.
const SWEEPS: u32 = 5;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    sizes: Sizes,
    /// Go on to four times the size of the largest cache
    #[arg(long, conflicts_with = "max_bytes")]
    past_caches: bool,
    /// Whether the data is in the caches; `warm,cold` measures both
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',', default_value = "warm")]
    buffers: Vec<Buffers>,
    #[command(flatten)]
    pair: Pair,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Measurements, WorkloadError> {
    let past_caches = || job::greatest(world, past_all_caches() as i64) as usize;
    let sizes = options.sizes.list(if options.past_caches { past_caches() } else { 8 << 20 })?;
    let budget = options.sizes.budget() / SWEEPS;
    let rows = options.pair.run(world, |pair, peer| {
        let mut rows = Vec::new();
        for &buffers in &options.buffers {
            let mut pool = Pool::new(pair, buffers, sizes[sizes.len() - 1])?;
            let mut timings = vec![Timing::default(); sizes.len()];
            for _ in 0..SWEEPS {
                for (&bytes, timing) in sizes.iter().zip(&mut timings) {
                    match pair.rank() {
                        ROOT => rally::serve(peer, &mut pool, bytes, budget, timing),
                        _ => rally::answer(peer, &mut pool, bytes),
                    }
                }
            }
            let test = if buffers == Buffers::Warm { "pingpong" } else { "pingpong-cold" };
            let timed = sizes.iter().zip(&timings).filter(|(_, timing)| timing.runs > 0);
            rows.extend(timed.map(|(&bytes, timing)| Measurement::new(test, 2, bytes, timing)));
        }
        Ok(rows)
    })?;
    let title = format!("Ping-pong of ranks 0 and {}: half a round trip", options.pair.partner);
    Ok(Measurements::new(title, rows, false))
}
