//! MPI's own neighbourhood collectives, on a distributed graph with the torus's offsets. For a
//! Cartesian communicator, libraries differ in the order of blocks where an extent is 1 or 2.
#![allow(unsafe_code, reason = "the mpi crate has no neighbourhood collectives")]

use std::collections::BTreeMap;

use mpi::Rank;
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Equivalence;
use rankscope_torus::{Collective, Neighbourhood, Torus};

use crate::job;

pub struct Graph {
    communicator: SimpleCommunicator,
    sources: Vec<Rank>,
    /// The standard matches several edges between two ranks in order, and MPICH in reverse.
    pub reverses_parallel_edges: bool,
}

impl Graph {
    pub fn new(world: &SimpleCommunicator, torus: &Torus, neighbourhood: &Neighbourhood) -> Self {
        let sources: Vec<_> =
            neighbourhood.offsets().map(|offset| torus.rank_behind(offset)).collect();
        let targets: Vec<_> = neighbourhood.offsets().map(|offset| torus.rank_at(offset)).collect();
        let degree = sources.len() as i32;
        // SAFETY: both arrays have `degree` entries, the statics are constants, and the new
        // communicator has no other owner.
        let communicator = unsafe {
            let (mut made, unweighted) = (mpi_sys::RSMPI_COMM_NULL, mpi_sys::RSMPI_UNWEIGHTED());
            mpi_sys::MPI_Dist_graph_create_adjacent(
                world.as_raw(),
                degree,
                sources.as_ptr(),
                unweighted,
                degree,
                targets.as_ptr(),
                unweighted,
                mpi_sys::RSMPI_INFO_NULL,
                0,
                &mut made,
            );
            SimpleCommunicator::from_raw(made)
        };
        let mut graph = Self { communicator, sources, reverses_parallel_edges: false };
        // One spare number keeps the buffers from being empty.
        let numbers: Vec<u8> = (0..=degree).flat_map(i32::to_ne_bytes).collect();
        let mut received = numbers.clone();
        graph.run(Collective::Alltoall, size_of::<i32>(), &numbers, &mut received);
        graph.reverses_parallel_edges = job::on_any_rank(world, received != numbers);
        graph
    }

    pub fn run(&self, collective: Collective, block: usize, send: &[u8], receive: &mut [u8]) {
        let (call, blocks_sent): (unsafe extern "C" fn(_, _, _, _, _, _, _) -> _, _) =
            match collective {
                Collective::Alltoall => (mpi_sys::MPI_Neighbor_alltoall, self.sources.len()),
                Collective::Allgather => (mpi_sys::MPI_Neighbor_allgather, 1),
            };
        let send = &send[..block * blocks_sent];
        let receive = &mut receive[..block * self.sources.len()];
        let count = i32::try_from(block).expect("the block size was checked");
        let (byte, graph) = (u8::equivalent_datatype().as_raw(), self.communicator.as_raw());
        // SAFETY: the slices were just cut to the lengths that the call uses.
        unsafe {
            call(send.as_ptr().cast(), count, byte, receive.as_mut_ptr().cast(), count, byte, graph)
        };
    }

    /// Moves received blocks to where the standard has them.
    pub fn restore_order(&self, block: usize, receive: &mut [u8]) {
        if !self.reverses_parallel_edges {
            return;
        }
        let mut edges: BTreeMap<Rank, Vec<usize>> = BTreeMap::new();
        for (index, &source) in self.sources.iter().enumerate() {
            edges.entry(source).or_default().push(index * block);
        }
        for starts in edges.values() {
            for (&early, &late) in starts[..starts.len() / 2].iter().zip(starts.iter().rev()) {
                let (front, back) = receive.split_at_mut(late);
                front[early..early + block].swap_with_slice(&mut back[..block]);
            }
        }
    }
}
