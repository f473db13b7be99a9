//! The collectives that are under way.

use rankscope_calls::FUNCTIONS;
use rankscope_job::conductor::Act;
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::collectives::{Algorithm, Member, Volume, test_name};
use crate::engine::Op;

#[derive(Default)]
pub struct Collectives {
    /// World ranks, by communicator.
    members: FxHashMap<u64, Vec<i32>>,
    /// Those that lack a member yet, each with its number and the ranks that have come.
    open: FxHashMap<u64, (u64, Vec<usize>)>,
    count: u64,
}

pub struct Part {
    pub request: u64,
    pub operation: u64,
    pub ops: Vec<Op>,
    /// All members, if this was the last to come.
    pub released: Vec<usize>,
}

impl Collectives {
    pub fn add_members(&mut self, comm: u64, ranks: Vec<i32>) {
        self.members.entry(comm).or_insert(ranks);
    }

    /// MPI may keep any member waiting for the last, so nobody is taken to be running before.
    pub fn has_all(&self, operation: u64) -> bool {
        !self.open.contains_key(&operation)
    }

    /// For an [`Act::Collective`] or an [`Act::Synchronise`].
    pub fn join(&mut self, rank: usize, act: &Act, machine: &Machine) -> Option<Part> {
        let (request, operation, size) = match *act {
            Act::Synchronise { request, operation, size } => (request, operation, size),
            Act::Collective { request, operation, comm, .. } => {
                (request, operation, self.members.get(&comm)?.len() as u32)
            }
            _ => return None,
        };
        let (instance, present) = self.open.entry(operation).or_insert_with(|| {
            self.count += 1;
            (self.count, Vec::new())
        });
        let instance = *instance;
        present.push(rank);
        let mut part = Part { request, operation, ops: Vec::new(), released: Vec::new() };
        if present.len() == size as usize {
            (_, part.released) = self.open.remove(&operation)?;
        }
        let ops = &mut part.ops;
        if let Act::Collective { comm, function, position, root, sent, received, .. } = *act
            && let Act::Collective { sources, destinations, .. } = act
        {
            let function = &FUNCTIONS[function as usize];
            let volume = Volume { sent, received, is_root: position == root };
            let block = volume.block(function, size, destinations.len());
            let ranks = &self.members[&comm];
            let rank_at = |position| ranks[position as usize] as u32;
            let member = Member { instance, rank_at, size, position, root, block, ops };
            match Algorithm::of(function)? {
                Algorithm::Neighbours => member.add_neighbours(sources, destinations),
                other => {
                    member.add(other, &test_name(function.name.into(), Some(function)), machine)
                }
            }
        } else {
            ops.push(Op::Meet(instance, size));
        }
        Some(part)
    }
}
