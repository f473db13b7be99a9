//! All ranks pass a message to the next at once, so they compete for the network.

use std::mem;

use mpi::point_to_point::send_receive_into;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use super::ranks::Teams;
use super::report::{Measurement, Measurements};
use super::sizes::Sizes;
use crate::error::Result;
use crate::timing::{self, Effort};
use crate::{job, memory};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    teams: Teams,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Measurements> {
    let sizes = options.sizes.list(1 << 20)?;
    let largest = sizes[sizes.len() - 1];
    let rows = options.teams.run(world, |ring| {
        let (rank, ranks) = (ring.rank(), ring.size());
        let [next, previous] =
            [1, ranks - 1].map(|step| ring.process_at_rank((rank + step) % ranks));
        memory::require(ring, 2 * largest as u64, "--max-bytes")?;
        let mut outgoing = memory::allocate(ring, largest, b'r', "--max-bytes")?;
        let mut incoming = memory::allocate(ring, largest, b'r', "--max-bytes")?;
        let effort = Effort::Budget(options.sizes.budget());
        let timings = timing::compare(ring, sizes.len(), effort, |case, runs| {
            let bytes = sizes[case];
            timing::time(runs, || {
                send_receive_into(&outgoing[..bytes], &next, &mut incoming[..bytes], &previous);
                mem::swap(&mut outgoing, &mut incoming);
            })
        });
        let row = |(&bytes, timing)| Measurement::new("ring", ranks, bytes, timing);
        Ok(sizes.iter().zip(&timings).map(row).collect())
    })?;
    Ok(Measurements::new("Ring: time of one shift".into(), rows, job::is_crowded(world)))
}
