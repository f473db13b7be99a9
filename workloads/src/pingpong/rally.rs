//! The exchanges of one size. As in NetPIPE, a rank sends from the buffer that it received into,
//! so the data has just been written and must really move between the two ranks' caches.

use std::time::{Duration, Instant};

use mpi::Tag;
use mpi::topology::Process;
use mpi::traits::{Destination, Source};

/// The tag ends a rally, so that a trace holds no messages but the measured ones.
const MORE: Tag = 0;
const LAST: Tag = 1;

/// Round trips are timed in batches this long, which hides the cost of reading the clock.
const SHORTEST_BATCH: Duration = Duration::from_micros(20);

/// More would only swell a trace.
const ENOUGH_ROUND_TRIPS: u32 = 1000;

#[derive(Clone, Default)]
pub struct Timings {
    /// Timed ones, without the warm-up.
    pub round_trips: u64,
    /// Half the mean round trip of each batch.
    pub one_way_s: Vec<f64>,
}

/// Rank 0's side: warms up, then times batches until `budget` is spent.
pub fn serve(peer: &Process, buffer: &mut [u8], budget: Duration, timings: &mut Timings) {
    let mut time_batch = |round_trips: u32, final_tag: Tag| {
        let start = Instant::now();
        for remaining in (0..round_trips).rev() {
            peer.send_with_tag(&*buffer, if remaining == 0 { final_tag } else { MORE });
            peer.receive_into(buffer);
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
        timings.round_trips += u64::from(batch);
        timings.one_way_s.push(elapsed.as_secs_f64() / f64::from(2 * batch));
        if tag == LAST {
            return;
        }
    }
}

/// The partner's side.
pub fn answer(peer: &Process, buffer: &mut [u8]) {
    loop {
        let tag = peer.receive_into(buffer).tag();
        peer.send_with_tag(&*buffer, tag);
        if tag == LAST {
            return;
        }
    }
}
