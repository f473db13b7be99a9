//! Expands one member's part in a collective into the messages of its usual algorithm.

use rankscope_calls::{Flow, Function};
use rankscope_models::Test;
use rankscope_trace::Name;
use rustc_hash::FxHashMap;

use crate::engine::{Key, Op, Protocol};
use crate::machine::Machine;

/// Above these sizes, in all, an algorithm for long vectors takes over.
const SHORT_ALLREDUCE: u64 = 16 << 10;
const SHORT_ALLGATHER: u64 = 512 << 10;
/// For each pair.
const SHORT_ALLTOALL: u64 = 256;

/// A nonblocking or persistent collective has the model of the blocking one.
pub fn test_name(name: Name, function: Option<&'static Function>) -> Name {
    Test::new(function.map_or(name.as_str(), |function| function.blocking_form().name))
        .name()
        .into()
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
        let Self { sent, received, is_root } = *self;
        let size = u64::from(size);
        match function.flow() {
            Some(Flow::Gather) if is_root => received / size,
            Some(Flow::Scatter) if is_root => sent / size,
            Some(Flow::Allgather) => received / size,
            Some(Flow::Alltoall | Flow::ReduceScatter) => sent / size,
            Some(Flow::NeighbourAllgather) => sent,
            Some(Flow::NeighbourAlltoall) => sent / neighbours.max(1) as u64,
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
    Alltoall(bool),
    Allgather,
    Allreduce,
    ReduceScatter,
    Scan,
    Neighbours,
}

impl Algorithm {
    pub fn of(function: &Function) -> Option<Self> {
        let differ = function.has_varying_counts();
        Some(match function.flow()? {
            Flow::Scan | Flow::Exscan => Self::Scan,
            Flow::Barrier => Self::Barrier,
            Flow::Broadcast => Self::Broadcast,
            Flow::Reduce => Self::Reduce,
            Flow::Gather => Self::Gather(differ),
            Flow::Scatter => Self::Scatter(differ),
            Flow::Allgather => Self::Allgather,
            Flow::Alltoall => Self::Alltoall(differ),
            Flow::Allreduce => Self::Allreduce,
            Flow::ReduceScatter => Self::ReduceScatter,
            Flow::NeighbourAllgather | Flow::NeighbourAlltoall => Self::Neighbours,
        })
    }
}

/// Receives and sends all at once.
#[inline]
pub fn exchange(
    ops: &mut Vec<Op>,
    into: impl Iterator<Item = Key> + Clone,
    out: impl Iterator<Item = Key> + Clone,
    bytes: u64,
) {
    ops.extend(into.clone().map(Op::Post));
    ops.extend(out.clone().map(|key| Op::Send(key, bytes, Protocol::BySize)));
    ops.extend(out.map(Op::EndSend));
    ops.extend(into.map(Op::EndReceive));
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
        let out = to.map(|to| self.key(own, rank(to), round));
        let into = from.map(|from| self.key(rank(from), own, round));
        exchange(self.ops, into.into_iter(), out.into_iter(), bytes);
    }

    /// `test` is such as `allreduce`. A fitted model goes first: all members take its time from the last one's entry.
    pub fn add(mut self, algorithm: Algorithm, test: &str, machine: &Machine) {
        let (size, block) = (self.size, self.block);
        if let Some(curve) = machine.collectives.get(test).filter(|_| size > 1) {
            let law = curve.law(block);
            let seconds =
                law.latency_s.at(size.into()) + law.seconds_per_byte.at(size.into()) * block as f64;
            return self.ops.extend([Op::Meet(self.instance, size), Op::Busy(seconds.max(0.0))]);
        }
        let surcharge = machine.surcharges.get(test).and_then(|sizes| sizes.at(block));
        self.ops.extend(surcharge.map(|cost| Op::Busy(cost.extra_s * f64::from(size).log2())));
        let me = (self.position + size - self.root) % size;
        let blocks = |count: u32| block.saturating_mul(count.into());
        let doublings =
            (0..32).map(|round| (round, 1_u32 << round)).take_while(|&(_, step)| step < size);
        let mut shift = |round, step, bytes| {
            self.exchange(round, Some((me + step) % size), Some((me + size - step) % size), bytes)
        };
        match algorithm {
            Algorithm::Barrier => doublings.for_each(|(round, step)| shift(round, step, 0)),
            Algorithm::Allgather if blocks(size) <= SHORT_ALLGATHER => doublings
                .for_each(|(round, step)| shift(round, step, blocks(step.min(size - step)))),
            Algorithm::Allgather => (1..size).for_each(|round| shift(round, 1, block)),
            Algorithm::Alltoall(false) if block <= SHORT_ALLTOALL && size >= 8 => {
                doublings.for_each(|(round, step)| shift(round, step, blocks(size / 2)))
            }
            Algorithm::Alltoall(_) | Algorithm::ReduceScatter => {
                (1..size).for_each(|step| shift(step, step, block))
            }
            Algorithm::Scan => doublings.for_each(|(round, step)| {
                let to = Some(me + step).filter(|&to| to < size);
                self.exchange(round, to, me.checked_sub(step), block)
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
                let round = *times.entry(peer).and_modify(|times| *times += 1).or_insert(0);
                if outgoing { self.key(own, peer, round) } else { self.key(peer, own, round) }
            };
            peers.iter().map(key).collect()
        };
        let (into, out) = (keys(sources, false), keys(destinations, true));
        exchange(self.ops, into.into_iter(), out.into_iter(), self.block);
    }

    /// A binomial tree. `bytes` gets the number of members below an edge.
    fn tree(&mut self, me: u32, upwards: bool, bytes: impl Fn(u32) -> u64) {
        let size = self.size;
        let span = if me == 0 { size.next_power_of_two() } else { 1 << me.trailing_zeros() };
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
        let twin = Some(me ^ 1 << rounds).filter(|&twin| twin < self.size);
        let last = 2 * rounds + 1;
        if me >= 1 << rounds {
            self.exchange(0, twin, None, block);
            return self.exchange(last, None, twin, 0);
        }
        self.exchange(0, None, twin, 0);
        let is_long = block > SHORT_ALLREDUCE;
        for (round, power) in (1..).zip((0..rounds).chain((0..rounds).rev().filter(|_| is_long))) {
            let peer = Some(me ^ 1 << power);
            self.exchange(round, peer, peer, if is_long { block >> (power + 1) } else { block });
        }
        self.exchange(last, twin, None, block);
    }
}
