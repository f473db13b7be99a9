//! The communicators' members, spelt out.

use std::collections::BTreeMap;

use rankscope_trace::rows::Members;
use rankscope_trace::{Rank, Trace, TraceError};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Comm {
    /// From 0 and without gaps.
    pub number: u32,
    pub name: String,
    /// The members in the trace. Only an intercommunicator has a second side.
    pub sides: [Vec<Rank>; 2],
    /// Each one's side and position; empty where those are 0 and its rank.
    places: FxHashMap<Rank, (usize, u32)>,
}

impl Comm {
    pub fn place(&self, rank: Rank) -> Option<(usize, u32)> {
        match self.places.is_empty() {
            true => (rank.index() < self.sides[0].len()).then_some((0, rank.0)),
            false => self.places.get(&rank).copied(),
        }
    }

    pub fn is_inter(&self) -> bool {
        !self.sides[1].is_empty()
    }
}

/// The first has all ranks. It also stands for a communicator that the trace does not list.
#[derive(Default)]
pub struct Comms {
    pub all: Vec<Comm>,
    numbers: FxHashMap<u32, usize>,
}

impl Comms {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let ranks = trace.meta().ranks.len() as u32;
        let mut listed = BTreeMap::<_, Comm>::new();
        trace.table::<Members>()?.for_each(|run| {
            let Some(first) = run.first else { return };
            let comm = listed.entry(run.comm).or_default();
            comm.name = run.created_by.to_string();
            let members = (0..i64::from(run.count.min(ranks)))
                .map(|step| i64::from(first.0) + step * i64::from(run.stride));
            let traced =
                members.filter_map(|rank| u32::try_from(rank).ok()).filter(|&rank| rank < ranks);
            comm.sides[usize::from(run.side > 0)].extend(traced.map(Rank));
        })?;
        let everyone: Vec<_> = (0..ranks).map(Rank).collect();
        let is_world = |comm: &Comm| comm.sides[0] == everyone && !comm.is_inter();
        let world = listed.iter().find_map(|(&id, comm)| is_world(comm).then_some(id));
        let first = Comm {
            name: "MPI_COMM_WORLD".into(),
            sides: [everyone.clone(), Vec::new()],
            ..Comm::default()
        };
        let mut all = vec![first];
        let mut numbers = FxHashMap::default();
        for (id, mut comm) in listed.into_iter().filter(|&(id, _)| Some(id) != world) {
            if comm.sides[0].is_empty() {
                comm.sides.swap(0, 1);
            }
            if !is_world(&comm) {
                let places = (0..2).flat_map(|side| {
                    (0..).zip(&comm.sides[side]).map(move |(at, &rank)| (rank, (side, at)))
                });
                comm.places = places.collect();
            }
            if !comm.sides[0].is_empty() {
                numbers.insert(id, all.len());
                all.push(Comm { number: all.len() as u32, ..comm });
            }
        }
        Ok(Self { all, numbers })
    }

    pub fn get(&self, id: u32) -> &Comm {
        &self.all[self.numbers.get(&id).copied().unwrap_or(0)]
    }
}
