//! The ping-pong of one size.

use std::time::{Duration, Instant};

use mpi::Tag;
use mpi::topology::Process;
use mpi::traits::{Destination, Source};

use super::pool::Pool;
use crate::timing::Timing;

/// The tag ends a rally, so that a trace holds no messages but the measured ones.
const MORE: Tag = 0;
const LAST: Tag = 1;

/// Round trips are timed in batches this long, which hides the cost of reading the clock.
const SHORTEST_BATCH: Duration = Duration::from_micros(20);

/// More would only swell a trace.
const ENOUGH_ROUND_TRIPS: u64 = 1000;

/// Rank 0's side: warms up, then times batches of round trips until `budget` is spent.
pub fn serve(peer: &Process, pool: &mut Pool, bytes: usize, budget: Duration, timing: &mut Timing) {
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
pub fn answer(peer: &Process, pool: &mut Pool, bytes: usize) {
    loop {
        let tag = peer.receive_into(pool.next(bytes)).tag();
        peer.send_with_tag(&*pool.next(bytes), tag);
        if tag == LAST {
            return;
        }
    }
}
