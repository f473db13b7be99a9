//! The algorithms and MPI's own collective behind one call, and the check of what they deliver.

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_torus::{Algorithm, Collective, Exchange, Neighbourhood, Torus};
use serde::Serialize;

use super::graph::Graph;
use super::shape::joined;
use crate::error::{Result, WorkloadError};
use crate::output::name_of;
use crate::random::scramble;
use crate::{job, memory, timing};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// MPI_Neighbor_alltoall or MPI_Neighbor_allgather
    Mpi,
    /// One message to each neighbour
    Straightforward,
    /// Combines messages, one hop at a time
    Torus,
    /// Combines messages, with one for each distinct coordinate
    TorusDirect,
    /// Times the three for each block size, and takes the fastest
    Auto,
}

impl Method {
    pub fn algorithm(self) -> Option<Algorithm> {
        match self {
            Self::Mpi => None,
            Self::Straightforward => Some(Algorithm::Straightforward),
            Self::Torus => Some(Algorithm::Torus),
            Self::TorusDirect => Some(Algorithm::TorusDirect),
            Self::Auto => Some(Algorithm::Auto),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    #[default]
    Alltoall,
    Allgather,
}

impl Operation {
    pub fn collective(self) -> Collective {
        match self {
            Self::Alltoall => Collective::Alltoall,
            Self::Allgather => Collective::Allgather,
        }
    }
}

/// A method that is ready to run on a [`Trial`].
pub enum Prepared<'a> {
    Mpi(&'a Graph),
    Ours(Box<Exchange<'a, u8>>),
}

/// One collective with one block size, and its buffers.
pub struct Trial<'a> {
    world: &'a SimpleCommunicator,
    torus: &'a Torus,
    neighbourhood: &'a Neighbourhood,
    operation: Operation,
    block: usize,
    send: Vec<u8>,
    receive: Vec<u8>,
}

impl<'a> Trial<'a> {
    pub fn new(
        world: &'a SimpleCommunicator,
        torus: &'a Torus,
        neighbourhood: &'a Neighbourhood,
        operation: Operation,
        block: usize,
    ) -> Result<Self> {
        let sent = if operation == Operation::Alltoall { neighbourhood.len() } else { 1 };
        let mut send = memory::allocate(world, sent * block, 0, "--block")?;
        for (index, bytes) in send.chunks_mut(block.max(1)).enumerate() {
            let pattern = pattern(world.rank(), index);
            bytes.iter_mut().zip(pattern).for_each(|(slot, byte)| *slot = byte);
        }
        let receive = memory::allocate(world, neighbourhood.len() * block, 0, "--block")?;
        Ok(Self { world, torus, neighbourhood, operation, block, send, receive })
    }

    /// `graph` is needed for [`Method::Mpi`].
    pub fn prepare(&self, method: Method, graph: Option<&'a Graph>) -> Result<Prepared<'a>> {
        let Some(algorithm) = method.algorithm() else {
            return Ok(Prepared::Mpi(graph.expect("the caller made one")));
        };
        let make = match self.operation {
            Operation::Alltoall => Exchange::alltoall,
            Operation::Allgather => Exchange::allgather,
        };
        Ok(Prepared::Ours(Box::new(make(self.torus, self.neighbourhood, self.block, algorithm)?)))
    }

    pub fn run(&mut self, prepared: &mut Prepared) {
        let (send, receive) = (&self.send, &mut self.receive);
        match prepared {
            Prepared::Mpi(graph) => {
                graph.run(self.operation.collective(), self.block, send, receive)
            }
            Prepared::Ours(exchange) => exchange.run(send, receive).expect("the buffers fit it"),
        }
    }

    /// Exchanges once into a cleared buffer, checks every byte on every rank, and gives the time.
    pub fn verify(&mut self, method: Method, prepared: &mut Prepared) -> Result<f64> {
        self.receive.fill(0);
        let elapsed = timing::time(1, || self.run(prepared));
        if let Prepared::Mpi(graph) = prepared {
            graph.restore_order(self.block, &mut self.receive);
        }
        let blocks = self.receive.chunks(self.block.max(1));
        let is_right =
            self.neighbourhood.offsets().enumerate().zip(blocks).all(|((index, offset), bytes)| {
                let sent = if self.operation == Operation::Alltoall { index } else { 0 };
                let expected = pattern(self.torus.rank_behind(offset), sent);
                expected.take(self.block).eq(bytes.iter().copied())
            });
        if !job::on_any_rank(self.world, !is_right) {
            return Ok(job::greatest(self.world, elapsed.as_secs_f64()));
        }
        Err(WorkloadError::WrongResult(format!(
            "the {} {} of {} bytes delivered other bytes on a {} torus",
            name_of(&method),
            name_of(&self.operation),
            self.block,
            joined(self.torus.extents()),
        )))
    }
}

/// The bytes of a rank's block. None is zero, so a missing one shows.
fn pattern(rank: Rank, index: usize) -> impl Iterator<Item = u8> {
    let start = scramble((rank as u64) << 32 | index as u64);
    (0..).flat_map(move |word| scramble(start ^ word).to_le_bytes()).map(|byte| byte.max(1))
}
