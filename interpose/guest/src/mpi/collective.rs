//! The blocks that one rank puts into a collective and takes out of it.
//!
//! Arguments that the standard calls insignificant may be garbage, and are never read: the far
//! side away from the root, the near side under `MPI_IN_PLACE`, a datatype with a count of zero.
#![allow(unsafe_code)]

use std::ops::Range;

use rankscope_calls::Flow;
use rankscope_calls::Role::{self, *};
use rankscope_rawlog::event::ROOT;

use super::abi::Handle;
use super::{Arguments, Buffer, Direction, Membership};

/// The parameters that describe one direction.
struct Side {
    buffer: Role,
    count: Role,
    counts: Role,
    displs: Role,
    datatype: Role,
    datatypes: Role,
}

impl Side {
    const fn of([buffer, count, counts, displs, datatype, datatypes]: [Role; 6]) -> Self {
        Self { buffer, count, counts, displs, datatype, datatypes }
    }
}

const SEND: Side = Side::of([SendBuf, SendCount, SendCounts, SendDispls, SendType, SendTypes]);
const RECV: Side = Side::of([RecvBuf, RecvCount, RecvCounts, RecvDispls, RecvType, RecvTypes]);
const WHOLE: Side = Side { buffer: Buf, count: Count, datatype: Type, ..SEND };
const OPERAND: Side = Side { buffer: SendBuf, ..WHOLE };
const RESULT: Side = Side { buffer: RecvBuf, ..WHOLE };
const PACKED_OPERANDS: Side = Side { buffer: SendBuf, ..RECV };

enum Spread {
    /// The block with this index goes to all of these members, or comes from them.
    One(u32, Range<u32>),
    /// Each of so many members has a block of its own.
    PerMember(u32),
    PerNeighbour,
}

/// A piece of data that is not empty.
pub struct Block {
    /// Its address is that of the whole buffer.
    pub buffer: Buffer,
    /// From there, in extents of the datatype or in bytes.
    pub displacement: isize,
    pub is_displaced_in_bytes: bool,
    /// Where it goes to, or comes from.
    pub members: Range<u32>,
}

pub struct Collective<'a> {
    arguments: &'a Arguments<'a>,
    flow: Flow,
    membership: Membership,
    /// Those of the sends, and those of the receives.
    neighbours: [&'a [i32]; 2],
}

impl<'a> Collective<'a> {
    /// # Safety
    /// The membership and the neighbours must be those in the call's communicator: they say how long its
    /// arrays are. Only a neighbourhood collective needs the latter.
    #[inline(always)]
    pub unsafe fn new(
        arguments: &'a Arguments,
        membership: Membership,
        (sources, destinations): (&'a [i32], &'a [i32]),
    ) -> Option<Self> {
        let flow = arguments.function.flow()?;
        Some(Self { arguments, flow, membership, neighbours: [destinations, sources] })
    }

    #[inline(always)]
    pub fn is_in_place(&self) -> bool {
        let buffer = if self.flow == Flow::Scatter { RecvBuf } else { SendBuf };
        self.arguments.word(buffer) == Some(self.arguments.mpi.abi.in_place)
    }

    /// A rank's block for itself is among them, with or without `MPI_IN_PLACE`.
    #[inline(always)]
    fn blocks(&self, direction: Direction) -> Option<(&'static Side, Spread)> {
        use {Direction::*, Flow::*, Spread::*};
        let Membership { rank, size, .. } = self.membership;
        let peers = self.membership.peers();
        let root = self.arguments.rank(Root);
        let is_root = if self.membership.is_inter() { root == ROOT } else { root as u32 == rank };
        // On an intercommunicator, the root's group takes no other part.
        let to_root = u32::try_from(root).ok().map(|root| root..root + 1);
        let (all, in_place) = (0..peers, self.is_in_place());
        let operand = if direction == Send && !in_place { &OPERAND } else { &RESULT };
        Some(match (self.flow, direction) {
            (Broadcast, Send) if is_root => (&WHOLE, One(0, all)),
            (Broadcast, Receive) if !is_root => (&WHOLE, One(0, to_root?)),
            (Reduce, Send) => (operand, One(0, to_root?)),
            (Reduce, Receive) if is_root => (operand, One(0, all)),
            (Allreduce, _) => (operand, One(0, all)),
            (Scan | Exscan, Send) => (operand, One(0, rank..size)),
            (Scan | Exscan, Receive) => (operand, One(0, 0..rank)),
            (ReduceScatter, Send) if in_place => (&RECV, PerMember(size)),
            (ReduceScatter, Send) => (&PACKED_OPERANDS, PerMember(size)),
            (ReduceScatter, Receive) if self.arguments.has(RecvCount) => (&RECV, One(0, all)),
            (ReduceScatter, Receive) => (&RECV, One(rank, all)),
            (Gather, Send) if !in_place => (&SEND, One(0, to_root?)),
            (Gather, Send) if is_root => (&RECV, One(rank, to_root?)),
            (Gather, Receive) if is_root => (&RECV, PerMember(peers)),
            (Scatter, Send) if is_root => (&SEND, PerMember(peers)),
            (Scatter, Receive) if !in_place => (&RECV, One(0, to_root?)),
            (Scatter, Receive) if is_root => (&SEND, One(rank, to_root?)),
            (Allgather, Send) if in_place => (&RECV, One(rank, all)),
            (Allgather, Send) => (&SEND, One(0, all)),
            (Alltoall, Send) if !in_place => (&SEND, PerMember(peers)),
            (Allgather | Alltoall, _) => (&RECV, PerMember(peers)),
            (NeighbourAllgather | NeighbourAlltoall, Send) => (&SEND, PerNeighbour),
            (NeighbourAllgather | NeighbourAlltoall, Receive) => (&RECV, PerNeighbour),
            (Barrier | Broadcast | Reduce | Gather | Scatter, _) => return None,
        })
    }

    /// Visits the index and the members of each block.
    #[inline(always)]
    fn walk(&self, direction: Direction, spread: Spread, mut visit: impl FnMut(usize, Range<u32>)) {
        match spread {
            Spread::One(index, members) => visit(index as usize, members),
            Spread::PerMember(size) => (0..size).for_each(|at| visit(at as usize, at..at + 1)),
            Spread::PerNeighbour => {
                let neighbours = self.neighbours[direction as usize].iter().enumerate();
                for (index, &member) in neighbours.filter(|&(_, &member)| member >= 0) {
                    visit(index, member as u32..member as u32 + 1);
                }
            }
        }
    }

    /// The count and the datatype of a block that is not empty. The count may be negative.
    ///
    /// # Safety
    /// [`Self::blocks`] must have given this side with this index.
    #[inline(always)]
    unsafe fn contents(&self, side: &Side, index: usize) -> Option<(i64, Handle)> {
        let arguments = self.arguments;
        // SAFETY: the arrays have an element for each member or neighbour.
        unsafe {
            let listed = || Some(self.integer_at(side.counts, index, false)? as i64);
            let count =
                arguments.signed_count(side.count).or_else(listed).filter(|&count| count != 0)?;
            let datatype = arguments.handle_at(side.datatypes, index);
            Some((count, datatype.unwrap_or_else(|| arguments.handle(side.datatype))))
        }
    }

    /// # Safety
    /// The array of counts or displacements must be longer than `index`.
    #[inline(always)]
    unsafe fn integer_at(&self, role: Role, index: usize, is_wide: bool) -> Option<isize> {
        // SAFETY: the caller vouches for it.
        unsafe {
            match is_wide || self.arguments.entrance.large {
                true => self.arguments.element(role, index),
                false => self.arguments.element::<i32>(role, index).map(|value| value as isize),
            }
        }
    }

    /// Visits the data of each block that is not empty, at the whole buffer's address, with its
    /// members. Equal blocks take no longer among many ranks: they come once, with their number.
    #[inline(always)]
    pub fn for_each_share(
        &self,
        direction: Direction,
        mut visit: impl FnMut(Buffer, Range<u32>, u32),
    ) {
        let Some((side, spread)) = self.blocks(direction) else { return };
        let (spread, copies) = match spread {
            Spread::PerMember(size @ 1..) if self.arguments.has(side.count) => {
                (Spread::One(0, 0..size), size)
            }
            _ => (spread, 1),
        };
        let address = self.arguments.word(side.buffer).unwrap_or(0);
        self.walk(
            direction,
            spread,
            #[inline(always)]
            |index, members| {
                // SAFETY: both come from `blocks`.
                if let Some((count, datatype)) = unsafe { self.contents(side, index) } {
                    visit(Buffer { address, count, datatype }, members, copies);
                }
            },
        );
    }

    /// `size_of` gives the bytes of one element of a datatype.
    pub fn bytes(&self, direction: Direction, mut size_of: impl FnMut(Handle) -> u64) -> u64 {
        let mut bytes = 0_u64;
        self.for_each_share(direction, |Buffer { count, datatype, .. }, _, copies| {
            if count > 0 {
                let all = count.cast_unsigned().saturating_mul(copies.into());
                bytes = bytes.saturating_add(all.saturating_mul(size_of(datatype)));
            }
        });
        bytes
    }

    /// Visits the blocks that MPI reads, or writes. Only for an intracommunicator.
    pub fn for_each_block(&self, direction: Direction, mut visit: impl FnMut(Block)) {
        use Flow::*;
        let (arguments, rank) = (self.arguments, self.membership.rank as usize);
        let Some((side, spread)) = self.blocks(direction) else { return };
        let own_block_stays = match (self.flow, direction) {
            (Exscan, Direction::Receive) => rank == 0,
            (Gather | Scatter, _) | (Allgather | Alltoall, Direction::Receive) => {
                self.is_in_place()
            }
            _ => false,
        };
        let is_displaced_in_bytes = arguments.has(side.datatypes);
        let is_wide = is_displaced_in_bytes && self.flow == NeighbourAlltoall;
        let mut packed = 0_isize;
        self.walk(direction, spread, |index, members| {
            // SAFETY: both come from `blocks`.
            let Some((count, datatype)) = (unsafe { self.contents(side, index) }) else { return };
            // SAFETY: there are as many displacements as counts.
            let listed = unsafe { self.integer_at(side.displs, index, is_wide) };
            let displacement = listed.unwrap_or(match (self.flow, direction) {
                (NeighbourAllgather, Direction::Send) => 0,
                (ReduceScatter, _) => packed,
                _ => (index as isize).wrapping_mul(count as isize),
            });
            packed = packed.wrapping_add(count as isize);
            let address = arguments.word(side.buffer).unwrap_or(0);
            let buffer = Buffer { address, count, datatype };
            if !(own_block_stays && index == rank) {
                visit(Block { buffer, displacement, is_displaced_in_bytes, members });
            }
        });
    }
}
