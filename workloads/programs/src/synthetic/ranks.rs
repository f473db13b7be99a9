//! Which ranks take part in a test.

use clap::value_parser;
use mpi::Rank;
use mpi::topology::{Process, SimpleCommunicator};
use mpi::traits::Communicator;

use crate::error::Result;
use crate::job::{self, ROOT};

#[derive(clap::Args)]
pub struct Pair {
    /// The rank that rank 0 talks to; pick one on another host to measure the network
    #[arg(long, value_name = "RANK", default_value_t = 1)]
    #[arg(value_parser = value_parser!(Rank).range(1..Rank::MAX.into()))]
    pub partner: Rank,
}

impl Pair {
    /// Runs `work` on the two, each with the other as its peer.
    pub fn run<T: Default>(
        &self,
        world: &SimpleCommunicator,
        work: impl FnOnce(&SimpleCommunicator, &Process) -> Result<T>,
    ) -> Result<T> {
        job::require_ranks(world, self.partner + 1)?;
        let takes_part = |rank| rank == ROOT || rank == self.partner;
        let result = job::on_some(world, takes_part, |pair| {
            work(pair, &pair.process_at_rank(1 - pair.rank()))
        });
        Ok(result?.unwrap_or_default())
    }
}

#[derive(clap::Args)]
pub struct Teams {
    /// The numbers of ranks to measure on [default: 2, 4, 8, … and all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(Rank).range(2..))]
    ranks: Vec<Rank>,
}

impl Teams {
    /// Runs `work` on each number of ranks. Rank 0 gets all results.
    pub fn run<T>(
        &self,
        world: &SimpleCommunicator,
        work: impl Fn(&SimpleCommunicator) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::new();
        for size in job::team_sizes(world, &self.ranks, 2)? {
            results.extend(job::on_some(world, |rank| rank < size, &work)?.into_iter().flatten());
        }
        Ok(results)
    }
}
