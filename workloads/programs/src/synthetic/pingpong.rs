//! Rank 0 and a partner bounce messages of growing size; the other ranks sleep.

use std::time::{Duration, Instant};

use mpi::Tag;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::{Communicator, Destination, Source};

use super::pool::{Buffers, Pool, past_all_caches};
use super::ranks::Pair;
use super::report::{Measurement, Measurements};
use super::sizes::Sizes;
use crate::error::Result;
use crate::job::{self, ROOT};
use crate::timing::Timing;

/// Each size is visited this often, so that a busy moment on the machine spoils none entirely.
const SWEEPS: u32 = 5;

/// The tag ends the round trips of one size, so that a trace holds only measured messages.
const MORE: Tag = 0;
const LAST: Tag = 1;

/// Round trips are timed in batches this long, which hides the cost of reading the clock.
const SHORTEST_BATCH: Duration = Duration::from_micros(20);

/// More would only swell a trace.
const ENOUGH_ROUND_TRIPS: u64 = 1000;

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

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Measurements> {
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
                        ROOT => ping(peer, &mut pool, bytes, budget, timing),
                        _ => pong(peer, &mut pool, bytes),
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

/// Rank 0's side: warms up, then times batches of round trips until `budget` is spent.
fn ping(peer: &Process, pool: &mut Pool, bytes: usize, budget: Duration, timing: &mut Timing) {
    let mut time_batch = |round_trips: u64, final_tag: Tag| {
        let start = Instant::now();
        for remaining in (0..round_trips).rev() {
            peer.send_with_tag(&*pool.next(bytes), if remaining == 0 { final_tag } else { MORE });
            peer.receive_into(pool.next(bytes));
        }
        start.elapsed()
    };
    // The first trip may open the connection. Finding the batch length warms up the rest.
    time_batch(1, MORE);
    let mut batch = 1;
    while time_batch(batch, MORE) < SHORTEST_BATCH {
        batch *= 2;
    }
    let (mut spent, mut round_trips) = (Duration::ZERO, 0);
    loop {
        round_trips += batch;
        let tag = if spent < budget && round_trips < ENOUGH_ROUND_TRIPS { MORE } else { LAST };
        let elapsed = time_batch(batch, tag);
        spent += elapsed;
        timing.add(batch, elapsed.as_secs_f64() / 2.0);
        if tag == LAST {
            return;
        }
    }
}

/// The partner's side.
fn pong(peer: &Process, pool: &mut Pool, bytes: usize) {
    loop {
        let tag = peer.receive_into(pool.next(bytes)).tag();
        peer.send_with_tag(&*pool.next(bytes), tag);
        if tag == LAST {
            return;
        }
    }
}
