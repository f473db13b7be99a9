//! The collectives that are under way.

use rankscope_calls::FUNCTIONS;
use rankscope_job::conductor::Act;
use rustc_hash::FxHashMap;

use crate::Machine;
use crate::collectives::{Algorithm, Member, Volume, test_name};
use crate::engine::Op;

struct Operation {
    instance: u64,
    absent: u32,
}

#[derive(Default)]
pub struct Operations {
    /// World ranks, by communicator.
    members: FxHashMap<u64, Vec<i32>>,
    /// Those that lack a member yet, with the ranks that have come.
    open: FxHashMap<u64, (Operation, Vec<usize>)>,
    count: u64,
}

pub struct Part {
    pub request: u64,
    pub operation: u64,
    pub ops: Vec<Op>,
    /// All members, if this was the last to come.
    pub released: Vec<usize>,
}

impl Operations {
    pub fn add_members(&mut self, comm: u64, ranks: Vec<i32>) {
        self.members.entry(comm).or_insert(ranks);
    }

    /// MPI may keep any member waiting for the last, so nobody is taken to be running before.
    pub fn has_all(&self, operation: u64) -> bool {
        !self.open.contains_key(&operation)
    }

    /// For an [`Act::Collective`] or an [`Act::Meet`].
    pub fn join(&mut self, rank: usize, act: &Act, machine: &Machine) -> Option<Part> {
        let (request, operation, size) = match *act {
            Act::Meet { request, operation, size } => (request, operation, size),
            Act::Collective { request, operation, comm, .. } => {
                (request, operation, self.members.get(&comm)?.len() as u32)
            }
            _ => return None,
        };
        let (open, present) = self.open.entry(operation).or_insert_with(|| {
            self.count += 1;
            (Operation { instance: self.count, absent: size }, Vec::new())
        });
        present.push(rank);
        open.absent -= 1;
        let (instance, mut ops) = (open.instance, Vec::new());
        let released = if open.absent == 0 { self.open.remove(&operation)?.1 } else { Vec::new() };
        match *act {
            Act::Collective {
                comm,
                function,
                position,
                root,
                sent,
                received,
                ref sources,
                ref destinations,
                ..
            } => {
                let (function, ranks) = (&FUNCTIONS[function as usize], &self.members[&comm]);
                let block = Volume { sent, received, is_root: position == root }.block(
                    function,
                    size,
                    destinations.len(),
                );
                let rank_at = |it| ranks[it as usize] as u32;
                let member =
                    Member { instance, rank_at, size, position, root, block, ops: &mut ops };
                match Algorithm::of(function)? {
                    Algorithm::Neighbours => member.add_neighbours(sources, destinations),
                    other => {
                        member.add(other, &test_name(function.name.into(), Some(function)), machine)
                    }
                }
            }
            _ => ops.push(Op::Meet(instance, size)),
        }
        Some(Part { request, operation, ops, released })
    }
}
