//! A program whose time is predicted anew for the nodes that its job gets.

use std::sync::{Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use crate::error::SimulationError;
use crate::machine::{Machine, Placement, Topology};
use crate::prediction::Subject;

const MOST_KEPT: usize = 4096;

pub struct Traced {
    subject: Box<dyn Subject>,
    pub nodes: u32,
    /// On the machine's first nodes.
    pub compact_s: f64,
    known: Mutex<FxHashMap<Vec<u32>, f64>>,
    /// The first. The queue goes on with `compact_s`, and its result is void.
    pub(super) failure: OnceLock<SimulationError>,
}

impl Traced {
    pub fn new(subject: Box<dyn Subject>, machine: &Machine, compact_s: f64) -> Self {
        let nodes = subject.ranks().div_ceil(machine.cores_per_node);
        Self { subject, nodes, compact_s, known: Mutex::default(), failure: OnceLock::new() }
    }

    fn predict(&self, machine: &Machine, nodes: &[u32]) -> f64 {
        let node = |rank: u32| match machine.placement {
            Placement::Cyclic => rank as usize % nodes.len(),
            _ => (rank / machine.cores_per_node) as usize,
        };
        let placed = (0..self.subject.ranks()).map(|rank| nodes[node(rank)]);
        let played = self.subject.play(machine, &Vec::from_iter(placed));
        played.map_err(|cause| self.failure.set(cause)).map_or(self.compact_s, |(run_s, _)| run_s)
    }

    pub(super) fn run_s(&self, machine: &Machine, nodes: &[u32]) -> f64 {
        if machine.topology == Topology::Flat {
            return self.compact_s;
        }
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&run_s) = known().get(nodes) {
            return run_s;
        }
        let run_s = self.predict(machine, nodes);
        if known().len() < MOST_KEPT {
            known().insert(nodes.to_vec(), run_s);
        }
        run_s
    }
}
