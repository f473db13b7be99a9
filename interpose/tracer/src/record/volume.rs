//! The bytes that one rank puts into a collective and takes out of it.
//!
//! Arguments that the standard calls insignificant may be garbage, and are never read: the far
//! side away from the root, the near side under `MPI_IN_PLACE`, a datatype with a count of zero.

use rankscope_calls::{Flow, Role};
use rankscope_rawlog::event::ROOT;

use super::registry::CommInfo;
use crate::mpi::Arguments;
use crate::thread::Thread;

/// The parameters that describe one direction.
#[derive(Clone, Copy)]
struct Side {
    count: Role,
    counts: Role,
    datatype: Role,
    datatypes: Role,
}

const SEND: Side = Side {
    count: Role::SendCount,
    counts: Role::SendCounts,
    datatype: Role::SendType,
    datatypes: Role::SendTypes,
};
const RECV: Side = Side {
    count: Role::RecvCount,
    counts: Role::RecvCounts,
    datatype: Role::RecvType,
    datatypes: Role::RecvTypes,
};
const BOTH: Side = Side { count: Role::Count, datatype: Role::Type, ..SEND };

struct Measurer<'a> {
    thread: &'a mut Thread,
    arguments: &'a Arguments<'a>,
}

impl Measurer<'_> {
    fn block(&mut self, side: Side, index: u32) -> u64 {
        let (arguments, index) = (self.arguments, index as usize);
        match arguments.count(side.count).unwrap_or_else(|| arguments.count_at(side.counts, index))
        {
            0 => 0,
            count => self.thread.bytes(
                count,
                arguments
                    .handle_at(side.datatypes, index)
                    .unwrap_or(arguments.handle(side.datatype)),
            ),
        }
    }

    fn blocks(&mut self, side: Side, blocks: u32) -> u64 {
        match blocks {
            1.. if self.arguments.has(side.count) => {
                self.block(side, 0).saturating_mul(blocks.into())
            }
            _ => (0..blocks).map(|index| self.block(side, index)).fold(0, u64::saturating_add),
        }
    }

    /// The one block of `side`, or under `MPI_IN_PLACE` the rank's own block of `other`.
    fn own_block(&mut self, buffer: Role, side: Side, other: Side, rank: u32) -> u64 {
        if self.arguments.is_in_place(buffer) {
            self.block(other, rank)
        } else {
            self.block(side, 0)
        }
    }

    fn blocks_of_neighbours(&mut self, side: Side, neighbours: &[i32]) -> u64 {
        (0..)
            .zip(neighbours)
            .filter(|(_, rank)| **rank >= 0)
            .map(|(index, _)| self.block(side, index))
            .fold(0, u64::saturating_add)
    }
}

/// Sent and received. A rank's block for itself counts, with or without `MPI_IN_PLACE`.
pub fn of_collective(
    thread: &mut Thread,
    arguments: &Arguments,
    flow: Flow,
    comm: CommInfo,
) -> (u64, u64) {
    if comm.id == 0 {
        return (0, 0);
    }
    let inter = comm.remote_size > 0;
    let peers = if inter { comm.remote_size } else { comm.size };
    let root = arguments.rank(Role::Root);
    let is_root = if inter { root == ROOT } else { root.cast_unsigned() == comm.rank };
    // On an intercommunicator, the root's group takes no other part.
    let is_member = root >= 0;
    let neighbours = matches!(flow, Flow::NeighbourAllgather | Flow::NeighbourAlltoall)
        .then(|| thread.neighbours(arguments.handle(Role::Comm), comm));
    let mut of = Measurer { thread, arguments };
    let mut when = |condition: bool, bytes: &dyn Fn(&mut Measurer) -> u64| {
        if condition { bytes(&mut of) } else { 0 }
    };
    match (flow, neighbours) {
        (Flow::Broadcast, _) => (
            when(is_root, &|of| of.block(BOTH, 0)),
            when(is_member && !is_root, &|of| of.block(BOTH, 0)),
        ),
        (Flow::Reduce, _) => {
            (when(is_member, &|of| of.block(BOTH, 0)), when(is_root, &|of| of.block(BOTH, 0)))
        }
        (Flow::Gather, _) => (
            when(is_member && (is_root || !arguments.is_in_place(Role::SendBuf)), &|of| {
                of.own_block(Role::SendBuf, SEND, RECV, comm.rank)
            }),
            when(is_root, &|of| of.blocks(RECV, peers)),
        ),
        (Flow::Scatter, _) => (
            when(is_root, &|of| of.blocks(SEND, peers)),
            when(is_member && (is_root || !arguments.is_in_place(Role::RecvBuf)), &|of| {
                of.own_block(Role::RecvBuf, RECV, SEND, comm.rank)
            }),
        ),
        (Flow::Allgather, _) => {
            (of.own_block(Role::SendBuf, SEND, RECV, comm.rank), of.blocks(RECV, peers))
        }
        (Flow::Alltoall, _) => (
            of.blocks(if arguments.is_in_place(Role::SendBuf) { RECV } else { SEND }, peers),
            of.blocks(RECV, peers),
        ),
        (Flow::Allreduce | Flow::Scan | Flow::Exscan, _) => (of.block(BOTH, 0), of.block(BOTH, 0)),
        (Flow::ReduceScatter, _) => (of.blocks(RECV, comm.size), of.block(RECV, comm.rank)),
        (_, Some(near)) => (
            of.blocks_of_neighbours(SEND, &near.destinations),
            of.blocks_of_neighbours(RECV, &near.sources),
        ),
        (_, None) => (0, 0),
    }
}
