//! Every algorithm, and MPI's own, on seeded random tori and neighbourhoods.

use clap::ValueEnum;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_torus::{Neighbourhood, Torus};
use serde::Serialize;

use super::graph::Graph;
use super::trial::{Method, Operation, Trial};
use crate::error::Result;
use crate::output::Report;
use crate::random::Random;

/// The last is past the eager limit of shared memory.
const BLOCKS: [usize; 6] = [0, 1, 3, 8, 100, 9001];
/// Auto runs one of the other schedules, and timing them is slow when ranks outnumber cores.
const CASES_WITH_AUTO: u64 = 1;

#[derive(Serialize)]
pub struct Passed {
    cases: u64,
    exchanges: u64,
    verified: bool,
}

pub fn run(world: &SimpleCommunicator, cases: u64, seed: u64) -> Result<Passed> {
    let mut random = Random(seed);
    let mut exchanges = 0;
    for case in 0..cases {
        let dimensions = 1 + case as usize % 4;
        let torus = Torus::new(world, &extents(&mut random, world.size(), dimensions))?;
        let neighbourhood = Neighbourhood::new(dimensions, offsets(&mut random, dimensions))?;
        let graph = Graph::new(world, &torus, &neighbourhood);
        let block = BLOCKS[random.below(BLOCKS.len())];
        for &operation in Operation::value_variants() {
            let mut trial = Trial::new(world, &torus, &neighbourhood, operation, block)?;
            for &method in Method::value_variants() {
                if method != Method::Auto || case < CASES_WITH_AUTO {
                    let mut prepared = trial.prepare(method, Some(&graph))?;
                    // The second run uses what the first one built.
                    for _ in 0..2 {
                        trial.verify(method, &mut prepared)?;
                        exchanges += 1;
                    }
                }
            }
        }
    }
    Ok(Passed { cases, exchanges, verified: true })
}

/// Each prime factor goes to a random dimension.
fn extents(random: &mut Random, mut ranks: i32, dimensions: usize) -> Vec<i32> {
    let mut extents = vec![1; dimensions];
    while let Some(factor) = (2..=ranks).find(|factor| ranks % factor == 0) {
        extents[random.below(dimensions)] *= factor;
        ranks /= factor;
    }
    extents
}

fn offsets(random: &mut Random, dimensions: usize) -> Vec<Vec<i32>> {
    let mut offsets: Vec<Vec<i32>> = Vec::new();
    for _ in 0..random.below(13) {
        offsets.push(match random.below(6) {
            0 => vec![0; dimensions],
            1 if !offsets.is_empty() => offsets[random.below(offsets.len())].clone(),
            _ => (0..dimensions).map(|_| random.below(7) as i32 - 3).collect(),
        });
    }
    offsets
}

impl Report for Passed {
    fn text(&self) -> String {
        let Self { cases, exchanges, .. } = self;
        format!(
            "All {exchanges} exchanges on {cases} neighbourhoods delivered the expected bytes.\n"
        )
    }
}
