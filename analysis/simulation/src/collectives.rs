//! Expands one member's part in a collective into the messages of its usual algorithm.

use rankscope_calls::{Class, FUNCTIONS, Flow, Function, Role};
use rankscope_models::Test;
use rankscope_trace::Label;
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::engine::{Key, Op, Protocol};

/// Above these sizes, in all, an algorithm for long vectors takes over.
const SHORT_ALLREDUCE: u64 = 16 << 10;
const SHORT_ALLGATHER: u64 = 512 << 10;
/// For each pair.
const SHORT_ALLTOALL: u64 = 256;

/// The names of the tests that a machine file may have a model for.
pub fn test_names() -> Vec<String> {
    let collectives = FUNCTIONS.iter().filter(|it| matches!(it.class, Class::Collective(_)));
    collectives.map(|it| Test::new(it.name).name().to_owned()).collect()
}

/// A nonblocking or persistent collective has the model of the blocking one.
pub fn test_name(name: Label, function: Option<&Function>) -> Label {
    let is_immediate = function.is_some_and(|it| it.has(Role::NewRequest));
    let blocking = name.strip_prefix("MPI_I").filter(|_| is_immediate).unwrap_or(&name);
    Test::new(blocking.trim_end_matches("_init")).name().into()
}

/// All the bytes that one member puts in and takes out.
#[derive(Clone, Copy)]
pub struct Volume {
    pub sent: u64,
    pub received: u64,
    pub is_root: bool,
}

impl Volume {
    /// One rank's part, or one pair's. Where the pairs differ, it is their mean.
    pub fn block(&self, function: &Function, size: u32, neighbours: usize) -> u64 {
        let (Self { sent, received, is_root }, size) = (*self, u64::from(size));
        match function.class {
            Class::Collective(Flow::Gather) if is_root => received / size,
            Class::Collective(Flow::Scatter) if is_root => sent / size,
            Class::Collective(Flow::Allgather) => received / size,
            Class::Collective(Flow::Alltoall | Flow::ReduceScatter) => sent / size,
            Class::Collective(Flow::NeighbourAllgather) => sent,
            Class::Collective(Flow::NeighbourAlltoall) => sent / neighbours.max(1) as u64,
            _ => sent.max(received),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Algorithm {
    Barrier,
    Broadcast,
    Reduce,
    /// With whether the blocks differ.
    Gather(bool),
    Scatter(bool),
    Allgather,
    Alltoall,
    Allreduce,
    ReduceScatter,
    Scan,
    Neighbours,
}

impl Algorithm {
    pub fn of(function: &Function) -> Option<Self> {
        let Class::Collective(flow) = function.class else { return None };
        let differ = function.has(Role::SendCounts) || function.has(Role::RecvCounts);
        Some(match flow {
            _ if function.name.to_lowercase().contains("scan") => Self::Scan,
            Flow::Barrier => Self::Barrier,
            Flow::Broadcast => Self::Broadcast,
            Flow::Reduce => Self::Reduce,
            Flow::Gather => Self::Gather(differ),
            Flow::Scatter => Self::Scatter(differ),
            Flow::Allgather => Self::Allgather,
            Flow::Alltoall => Self::Alltoall,
            Flow::Allreduce | Flow::Scan | Flow::Exscan => Self::Allreduce,
            Flow::ReduceScatter => Self::ReduceScatter,
            Flow::NeighbourAllgather | Flow::NeighbourAlltoall => Self::Neighbours,
        })
    }
}

pub struct Member<'a, F> {
    /// Names the operation among all; below 2^38.
    pub instance: u64,
    /// The world rank at each position.
    pub rank_at: F,
    pub size: u32,
    pub position: u32,
    pub root: u32,
    /// One rank's part, or one pair's.
    pub block: u64,
    pub ops: &'a mut Vec<Op>,
}

impl<F: Fn(u32) -> u32> Member<'_, F> {
    /// The top bit keeps it apart from the program's own messages.
    fn key(&self, src: u32, dst: u32, round: u32) -> Key {
        Key { src, dst, number: 1 << 63 | self.instance << 25 | u64::from(round) }
    }

    /// Positions count from the root.
    fn exchange(&mut self, round: u32, to: Option<u32>, from: Option<u32>, bytes: u64) {
        let rank = |position| (self.rank_at)((position + self.root) % self.size);
        let own = (self.rank_at)(self.position);
        let (out, into) = (
            to.map(|it| self.key(own, rank(it), round)),
            from.map(|it| self.key(rank(it), own, round)),
        );
        let ops = [
            into.map(Op::Post),
            out.map(|key| Op::Send(key, bytes, Protocol::BySize)),
            out.map(Op::EndSend),
            into.map(Op::EndReceive),
        ];
        self.ops.extend(ops.into_iter().flatten());
    }

    /// `test` is such as `allreduce`. A fitted model goes first: all members take its time from the last one's entry.
    pub fn add(mut self, algorithm: Algorithm, test: &str, machine: &Machine) {
        let (size, block) = (self.size, self.block);
        if let Some(law) =
            machine.collectives.get(test).filter(|_| size > 1).map(|it| it.law(block))
        {
            let seconds =
                law.latency_s.at(size.into()) + law.seconds_per_byte.at(size.into()) * block as f64;
            return self.ops.extend([Op::Meet(self.instance, size), Op::Busy(seconds.max(0.0))]);
        }
        let (me, blocks) = ((self.position + size - self.root) % size, |count: u32| {
            block.saturating_mul(count.into())
        });
        let doublings = (0..32).map(|round| (round, 1_u32 << round)).take_while(|it| it.1 < size);
        let around = |step| [Some((me + step) % size), Some((me + size - step) % size)];
        let mut shifts = |steps: &mut dyn Iterator<Item = (u32, u32, u64)>| {
            steps.for_each(|(round, step, bytes)| {
                self.exchange(round, around(step)[0], around(step)[1], bytes)
            })
        };
        match algorithm {
            Algorithm::Barrier => shifts(&mut doublings.map(|(round, step)| (round, step, 0))),
            Algorithm::Allgather if blocks(size) <= SHORT_ALLGATHER => shifts(
                &mut doublings.map(|(round, step)| (round, step, blocks(step.min(size - step)))),
            ),
            Algorithm::Allgather => shifts(&mut (1..size).map(|round| (round, 1, block))),
            Algorithm::Alltoall if test == "alltoall" && block <= SHORT_ALLTOALL && size >= 8 => {
                shifts(&mut doublings.map(|(round, step)| (round, step, blocks(size / 2))))
            }
            Algorithm::Alltoall | Algorithm::ReduceScatter => {
                shifts(&mut (1..size).map(|step| (step, step, block)))
            }
            Algorithm::Scan => doublings.for_each(|(round, step)| {
                self.exchange(
                    round,
                    Some(me + step).filter(|&it| it < size),
                    me.checked_sub(step),
                    block,
                )
            }),
            Algorithm::Broadcast => self.tree(me, false, |_| block),
            Algorithm::Reduce => self.tree(me, true, |_| block),
            Algorithm::Scatter(false) => self.tree(me, false, blocks),
            Algorithm::Gather(false) => self.tree(me, true, blocks),
            Algorithm::Scatter(true) if me == 0 => {
                (1..size).for_each(|to| self.exchange(0, Some(to), None, block))
            }
            Algorithm::Scatter(true) => self.exchange(0, None, Some(0), 0),
            Algorithm::Gather(true) if me == 0 => {
                (1..size).for_each(|from| self.exchange(0, None, Some(from), 0))
            }
            Algorithm::Gather(true) => self.exchange(0, Some(0), None, block),
            Algorithm::Allreduce => self.allreduce(me),
            Algorithm::Neighbours => {}
        }
    }

    /// For [`Algorithm::Neighbours`]. These are world ranks, and one may be a neighbour several times.
    pub fn add_neighbours(self, sources: &[u32], destinations: &[u32]) {
        let own = (self.rank_at)(self.position);
        let keys = |peers: &[u32], outgoing| -> Vec<_> {
            let mut times = FxHashMap::default();
            let key = |&peer: &u32| {
                let round = *times.entry(peer).and_modify(|it| *it += 1).or_insert(0);
                if outgoing { self.key(own, peer, round) } else { self.key(peer, own, round) }
            };
            peers.iter().map(key).collect()
        };
        let (into, out) = (keys(sources, false), keys(destinations, true));
        self.ops.extend(into.iter().copied().map(Op::Post));
        self.ops.extend(out.iter().map(|&key| Op::Send(key, self.block, Protocol::BySize)));
        self.ops
            .extend(out.into_iter().map(Op::EndSend).chain(into.into_iter().map(Op::EndReceive)));
    }

    /// A binomial tree. `bytes` gets the number of members below an edge.
    fn tree(&mut self, me: u32, upwards: bool, bytes: impl Fn(u32) -> u64) {
        let (size, span) = (
            self.size,
            if me == 0 { self.size.next_power_of_two() } else { 1 << me.trailing_zeros() },
        );
        let steps = (0..span.ilog2()).map(|power| 1 << power).filter(|step| me + step < size);
        let children = steps.map(|step: u32| (me + step, true, bytes(step.min(size - me - step))));
        let edges =
            children.chain((me > 0).then(|| (me - span, false, bytes(span.min(size - me)))));
        let cross = |(peer, is_child, bytes)| {
            let sends = is_child != upwards;
            self.exchange(0, sends.then_some(peer), (!sends).then_some(peer), bytes);
        };
        if upwards { edges.for_each(cross) } else { edges.rev().for_each(cross) }
    }

    /// Recursive doubling, or Rabenseifner's halving and doubling. The members beyond a power of
    /// two hand their part to another first, and get the result last.
    fn allreduce(&mut self, me: u32) {
        let (rounds, block) = (self.size.ilog2(), self.block);
        let (twin, last) = (Some(me ^ 1 << rounds).filter(|&it| it < self.size), 2 * rounds + 1);
        if me >= 1 << rounds {
            self.exchange(0, twin, None, block);
            return self.exchange(last, None, twin, 0);
        }
        self.exchange(0, None, twin, 0);
        let is_long = block > SHORT_ALLREDUCE;
        for (round, power) in (1..).zip((0..rounds).chain((0..rounds).rev().filter(|_| is_long))) {
            self.exchange(
                round,
                Some(me ^ 1 << power),
                Some(me ^ 1 << power),
                if is_long { block >> (power + 1) } else { block },
            );
        }
        self.exchange(last, twin, None, block);
    }
}
