//! Which blocks move where, and when. No MPI is involved, and it is the same on every rank.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;

use crate::error::{Error, MAX_VOLUME};
use crate::neighbourhood::{Neighbourhood, is_zero};

/// What is exchanged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Each neighbour gets a block of its own.
    Alltoall,
    /// All neighbours get the same block.
    Allgather,
}

/// How the blocks travel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// One message to each neighbour.
    Straightforward,
    /// Dimension by dimension, one hop at a time. Blocks that go the same way share a message.
    Torus,
    /// Dimension by dimension, with one message for each distinct non-zero coordinate.
    TorusDirect,
    /// Whichever is fastest for these blocks on this network, as timed when the exchange is made.
    Auto,
}

impl fmt::Display for Algorithm {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Straightforward => "straightforward",
            Self::Torus => "torus",
            Self::TorusDirect => "torus-direct",
            Self::Auto => "auto",
        })
    }
}

/// A block's place on a rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// In the send buffer, which is only read.
    Send(usize),
    /// In the receive buffer.
    Receive(usize),
    /// In the exchange's own memory, on its way.
    Scratch(usize),
}

/// One block's move.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Transfer {
    /// Its place on the rank that sends it.
    pub from: Place,
    /// Its place on the rank that receives it.
    pub to: Place,
}

/// One message that every rank sends, and one that it receives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Round {
    /// From the sender to the receiver.
    pub shift: Vec<i32>,
    /// The blocks in the message.
    pub transfers: Vec<Transfer>,
}

/// The steps of a collective.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Schedule {
    /// Each stage's rounds run at once: no place that one of them writes is used by another.
    pub stages: Vec<Vec<Round>>,
    /// Local copies at the end: for zero offsets, and for an allgather's repeated ones.
    pub copies: Vec<Transfer>,
    /// For each scratch place, an offset whose block is as long.
    pub(crate) scratch: Vec<usize>,
}

/// A move along one dimension. Moves with the same `stage` and `step` share a message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Hop {
    /// The dimension's turn, and the number of the hop within it.
    stage: (usize, u32),
    dimension: usize,
    step: i32,
}

impl Schedule {
    /// Without a network to time, [`Algorithm::Auto`] stands for [`Algorithm::TorusDirect`].
    pub fn new(
        collective: Collective,
        neighbourhood: &Neighbourhood,
        algorithm: Algorithm,
    ) -> Result<Self, Error> {
        let hops = neighbourhood.offsets().flatten().map(|step| u64::from(step.unsigned_abs()));
        match algorithm {
            Algorithm::Straightforward => Ok(Self::straightforward(collective, neighbourhood)),
            Algorithm::Torus if hops.sum::<u64>() > MAX_VOLUME => Err(Error::TooManyHops),
            _ => Ok(Self::combining(collective, neighbourhood, algorithm == Algorithm::Torus)),
        }
    }

    /// The number of messages that a rank sends.
    pub fn rounds(&self) -> usize {
        self.stages.iter().map(Vec::len).sum()
    }

    /// The number of blocks in all of those messages.
    pub fn volume(&self) -> usize {
        self.stages.iter().flatten().map(|round| round.transfers.len()).sum()
    }

    fn straightforward(collective: Collective, neighbourhood: &Neighbourhood) -> Self {
        let (mut rounds, mut copies) = (Vec::new(), Vec::new());
        for (index, offset) in neighbourhood.offsets().enumerate() {
            let sent = if collective == Collective::Alltoall { index } else { 0 };
            let transfer = Transfer { from: Place::Send(sent), to: Place::Receive(index) };
            if is_zero(offset) {
                copies.push(transfer);
            } else {
                rounds.push(Round { shift: offset.to_vec(), transfers: vec![transfer] });
            }
        }
        Self { stages: vec![rounds], copies, scratch: Vec::new() }
    }

    fn combining(collective: Collective, neighbourhood: &Neighbourhood, by_hops: bool) -> Self {
        let order = dimension_order(neighbourhood);
        let routes = neighbourhood.offsets().map(|offset| route(offset, &order, by_hops));
        let mut schedule = Self::default();
        let moves = match collective {
            Collective::Alltoall => schedule.forward_each(routes),
            Collective::Allgather => schedule.share_prefixes(neighbourhood, routes),
        };
        let mut stages: BTreeMap<_, BTreeMap<_, Vec<Transfer>>> = BTreeMap::new();
        for (Hop { stage, dimension, step }, transfer) in moves {
            stages.entry(stage).or_default().entry((dimension, step)).or_default().push(transfer);
        }
        let round = |((dimension, step), transfers)| {
            let mut shift = vec![0; neighbourhood.dimensions()];
            shift[dimension] = step;
            Round { shift, transfers }
        };
        schedule.stages =
            stages.into_values().map(|rounds| rounds.into_iter().map(round).collect()).collect();
        schedule
    }

    /// A block alternates between its place to receive and a scratch place, so that no hop writes
    /// where it reads, and the last one ends where it should.
    fn forward_each(&mut self, routes: impl Iterator<Item = Vec<Hop>>) -> Vec<(Hop, Transfer)> {
        let mut moves = Vec::new();
        for (index, route) in routes.enumerate() {
            let places = [Place::Receive(index), Place::Scratch(self.scratch.len())];
            let mut from = Place::Send(index);
            match route.len() {
                0 => self.copies.push(Transfer { from, to: places[0] }),
                1 => {}
                _ => self.scratch.push(index),
            }
            for (hops_left, &hop) in (0..route.len()).rev().zip(&route) {
                let to = places[hops_left % 2];
                moves.push((hop, Transfer { from, to }));
                from = to;
            }
        }
        moves
    }

    /// The routes form a tree, and the one block crosses each of its edges once.
    fn share_prefixes(
        &mut self,
        neighbourhood: &Neighbourhood,
        routes: impl Iterator<Item = Vec<Hop>>,
    ) -> Vec<(Hop, Transfer)> {
        let mut first_with_offset = HashMap::new();
        for (index, offset) in neighbourhood.offsets().enumerate() {
            first_with_offset.entry(offset).or_insert(index);
        }
        let (mut moves, mut reached) = (Vec::new(), HashMap::new());
        for (index, route) in routes.enumerate() {
            let mut position = vec![0; neighbourhood.dimensions()];
            let mut from = Place::Send(0);
            for hop in route {
                position[hop.dimension] += hop.step;
                from = *reached.entry((from, hop.dimension, hop.step)).or_insert_with(|| {
                    let to = match first_with_offset.get(&position[..]) {
                        Some(&first) => Place::Receive(first),
                        None => {
                            self.scratch.push(index);
                            Place::Scratch(self.scratch.len() - 1)
                        }
                    };
                    moves.push((hop, Transfer { from, to }));
                    to
                });
            }
            if from != Place::Receive(index) {
                self.copies.push(Transfer { from, to: Place::Receive(index) });
            }
        }
        moves
    }
}

/// Dimensions with few distinct coordinates go first, which keeps an allgather's tree narrow.
fn dimension_order(neighbourhood: &Neighbourhood) -> Vec<usize> {
    let mut order: Vec<_> = (0..neighbourhood.dimensions()).collect();
    order.sort_by_cached_key(|&dimension| {
        neighbourhood.offsets().map(|offset| offset[dimension]).collect::<BTreeSet<_>>().len()
    });
    order
}

fn route(offset: &[i32], order: &[usize], by_hops: bool) -> Vec<Hop> {
    let along = |(turn, &dimension): (usize, &usize)| {
        let distance = offset[dimension];
        let (hops, step) = match by_hops {
            true => (distance.unsigned_abs(), distance.signum()),
            false => (u32::from(distance != 0), distance),
        };
        (0..hops).map(move |hop| Hop { stage: (turn, hop), dimension, step })
    };
    order.iter().enumerate().flat_map(along).collect()
}
