//! A collective's buffers, and its labels, which go only where data really moves.
//!
//! Arguments that the standard calls insignificant may be garbage, and are never read.

use rankscope_calls::{Flow, Role};

use super::Watcher;
use super::layout::Buffer;
use super::mailbox::Route;
use super::operation::{Operation, Source};
use crate::mpi::Arguments;
use crate::tracer::lock;

/// Beyond this, a label from each member to each would cost too much.
const MOST_MEMBERS: usize = 64;

/// The parameters of one direction: buffer, count, counts, datatype and datatypes.
type Side = [Role; 5];
const SEND: Side =
    [Role::SendBuf, Role::SendCount, Role::SendCounts, Role::SendType, Role::SendTypes];
const RECV: Side =
    [Role::RecvBuf, Role::RecvCount, Role::RecvCounts, Role::RecvType, Role::RecvTypes];

struct Flows<'a> {
    watcher: &'a Watcher,
    arguments: &'a Arguments<'a>,
    rank: usize,
    size: usize,
    reads: Vec<Buffer>,
    writes: Vec<Buffer>,
    to: Vec<usize>,
    from: Vec<usize>,
}

pub fn describe(watcher: &Watcher, arguments: &Arguments, flow: Flow) -> Operation {
    let comm = lock(&watcher.comms).next_collective(arguments.handle(Role::Comm));
    let Some(comm) = comm.filter(|comm| !comm.is_inter) else {
        return Operation { from: Source::Unlabelled, ..Operation::default() };
    };
    let (rank, size) = (comm.rank, comm.peers.len());
    let (reads, writes, to, from) = Default::default();
    let mut flows = Flows { watcher, arguments, rank, size, reads, writes, to, from };
    flows.add(flow, arguments.rank(Role::Root) as usize);

    let Flows { reads, writes, to, from, .. } = flows;
    let is_sparse = arguments.has(Role::Root)
        || matches!(flow, Flow::NeighbourAllgather | Flow::NeighbourAlltoall);
    let Some(key) = comm.key.filter(|_| is_sparse || size <= MOST_MEMBERS) else {
        return Operation { reads, writes, from: Source::Unlabelled, ..Operation::default() };
    };
    let routes = |members: Vec<usize>| {
        let others = members.into_iter().filter(|&member| member != rank);
        others
            .filter_map(|member| Some(Route { peer: *comm.peers.get(member)?, comm: key, tag: 0 }))
            .collect()
    };
    let from: Vec<_> = routes(from);
    let from = if from.is_empty() { Source::Nobody } else { Source::Members(from) };
    Operation { place: 0, reads, writes, to: routes(to), from }
}

impl Flows<'_> {
    fn buffer(&self, address: usize, count: u64, datatype: usize) -> Option<Buffer> {
        lock(&self.watcher.layouts).buffer(self.arguments.mpi, address, count, datatype)
    }

    /// `None` if it is empty.
    fn block(
        &self,
        [buffer, count, counts, datatype, datatypes]: Side,
        index: usize,
    ) -> Option<Buffer> {
        let arguments = self.arguments;
        let length = arguments.count(count).unwrap_or_else(|| arguments.count_at(counts, index));
        (length > 0).then_some(())?;
        let datatype = arguments.handle_at(datatypes, index).unwrap_or(arguments.handle(datatype));
        let mut block = self.buffer(arguments.word(buffer)?, length, datatype)?;
        let unit = if arguments.has(datatypes) { 1 } else { block.layout.extent };
        let evenly = (index as isize).wrapping_mul(length as isize);
        let displacement = arguments.displacement_after(counts, index).unwrap_or(evenly);
        block.address = block.address.wrapping_add_signed(displacement.wrapping_mul(unit));
        Some(block)
    }

    fn send(&mut self, data: Option<Buffer>, to: impl IntoIterator<Item = usize>) {
        if let Some(data) = data {
            self.reads.push(data);
            self.to.extend(to);
        }
    }

    fn receive(&mut self, data: Option<Buffer>, from: impl IntoIterator<Item = usize>) {
        if let Some(data) = data {
            self.writes.push(data);
            self.from.extend(from);
        }
    }

    /// Under `MPI_IN_PLACE`, the rank's own block stays as it is.
    fn receive_blocks(&mut self, in_place: bool) {
        let own = in_place.then_some(self.rank);
        for member in (0..self.size).filter(|&member| Some(member) != own) {
            self.receive(self.block(RECV, member), [member]);
        }
    }

    /// The input and the output of a reduction, which are its first two arguments.
    fn operands(&self, datatype: Role, input: u64, output: u64) -> [Option<Buffer>; 2] {
        let (datatype, [first, second]) =
            (self.arguments.handle(datatype), self.arguments.first_two());
        let first = if first == self.arguments.mpi.abi.in_place { second } else { first };
        [self.buffer(first, input, datatype), self.buffer(second, output, datatype)]
    }

    fn add(&mut self, flow: Flow, root: usize) {
        let (arguments, rank, all) = (self.arguments, self.rank, 0..self.size);
        let (in_place, count) =
            (arguments.is_in_place(Role::SendBuf), arguments.count(Role::Count).unwrap_or(0));
        match flow {
            Flow::Barrier => (self.to, self.from) = (all.clone().collect(), all.collect()),
            Flow::Broadcast => {
                let data =
                    self.buffer(arguments.first_two()[0], count, arguments.handle(Role::Type));
                if rank == root { self.send(data, all) } else { self.receive(data, [root]) }
            }
            Flow::Reduce => {
                let [input, output] = self.operands(Role::Type, count, count);
                self.send(input, [root]);
                self.receive(output.filter(|_| rank == root), all);
            }
            Flow::Allreduce | Flow::Scan | Flow::Exscan => {
                let [input, output] = self.operands(Role::Type, count, count);
                let name = arguments.function.name.to_ascii_lowercase();
                let (to, from) = if name.contains("scan") {
                    (rank..all.end, 0..rank)
                } else {
                    (all.clone(), all)
                };
                self.send(input, to);
                self.receive(output.filter(|_| rank > 0 || !name.contains("exscan")), from);
            }
            Flow::ReduceScatter => {
                let count = |member| {
                    arguments
                        .count(Role::RecvCount)
                        .unwrap_or_else(|| arguments.count_at(Role::RecvCounts, member))
                };
                let total = all.clone().map(count).fold(0, u64::saturating_add);
                let [input, output] = self.operands(Role::RecvType, total, count(rank));
                self.send(input, all.clone().filter(|&member| count(member) > 0));
                self.receive(output, all);
            }
            Flow::Gather => {
                if !in_place {
                    self.send(self.block(SEND, 0), [root]);
                }
                if rank == root {
                    self.receive_blocks(in_place);
                }
            }
            Flow::Scatter => {
                let in_place = arguments.is_in_place(Role::RecvBuf);
                for member in all.filter(|&member| rank == root && !(in_place && member == rank)) {
                    self.send(self.block(SEND, member), [member]);
                }
                if !in_place {
                    self.receive(self.block(RECV, 0), [root]);
                }
            }
            Flow::Allgather => {
                self.send(if in_place { self.block(RECV, rank) } else { self.block(SEND, 0) }, all);
                self.receive_blocks(in_place);
            }
            Flow::Alltoall => {
                for member in all {
                    self.send(self.block(if in_place { RECV } else { SEND }, member), [member]);
                }
                self.receive_blocks(in_place);
            }
            Flow::NeighbourAllgather | Flow::NeighbourAlltoall => self.add_neighbours(flow),
        }
    }

    fn add_neighbours(&mut self, flow: Flow) {
        let near =
            self.arguments.mpi.neighbours(self.arguments.handle(Role::Comm), self.rank as u32);
        let (sources, destinations) = near.unwrap_or_default();
        let real = |ranks: Vec<i32>| (0..).zip(ranks).filter(|&(_, rank)| rank >= 0);
        for (index, member) in real(destinations) {
            let index = if flow == Flow::NeighbourAlltoall { index } else { 0 };
            self.send(self.block(SEND, index), [member as usize]);
        }
        for (index, member) in real(sources) {
            self.receive(self.block(RECV, index), [member as usize]);
        }
    }
}
