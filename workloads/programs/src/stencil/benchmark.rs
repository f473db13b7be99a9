//! Times the algorithms against each other.

use std::time::Duration;

use clap::ValueEnum;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_torus::{Algorithm, Neighbourhood, Schedule};

use super::graph::Graph;
use super::options::Options;
use super::report::{Comparison, Measurement, crossover};
use super::trial::{Method, Prepared, Trial};
use crate::error::Result;
use crate::timing::{self, Effort};
use crate::{job, memory};

/// In sets of blocks: the two buffers, and scratch space for each algorithm and for auto's trials.
const BUFFERS: usize = 8;

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Comparison> {
    let neighbourhood = options.shape.neighbourhood()?;
    let torus = options.shape.torus(world)?;
    let methods = methods(options, &neighbourhood);
    let mut blocks = options.block.clone();
    blocks.sort_unstable();
    blocks.dedup();
    let bytes = BUFFERS * neighbourhood.len() * blocks[blocks.len() - 1];
    memory::require(world, bytes as u64, "--block")?;
    let mpi = methods.iter().position(|&method| method == Method::Mpi);
    let graph = mpi.map(|_| Graph::new(world, &torus, &neighbourhood));

    // The checked exchange is one of those asked for, and their warm-up.
    let effort = match options.iterations {
        Some(iterations) => Effort::Runs(iterations - 1),
        None => Effort::Budget(Duration::from_millis(options.ms_per_size.into())),
    };
    let mut measurements = Vec::new();
    for block in blocks {
        let mut trial = Trial::new(world, &torus, &neighbourhood, options.collective, block)?;
        let all_prepared = methods.iter().map(|&method| trial.prepare(method, graph.as_ref()));
        let mut all_prepared = all_prepared.collect::<Result<Vec<_>, _>>()?;
        let mut first_times = Vec::new();
        for (&method, prepared) in methods.iter().zip(&mut all_prepared) {
            first_times.push(trial.verify(method, prepared)?);
        }
        let mut timings = timing::compare(world, methods.len(), effort, |case, runs| {
            timing::time(runs, || trial.run(&mut all_prepared[case]))
        });
        for (timing, seconds) in timings.iter_mut().zip(first_times) {
            if timing.runs == 0 {
                timing.add(1, seconds);
            }
        }
        let mpi_s = mpi.map(|index| timings[index].time_s());
        for ((&test, prepared), timing) in methods.iter().zip(&all_prepared).zip(&timings) {
            let ours = match prepared {
                Prepared::Ours(exchange) => Some(exchange),
                Prepared::Mpi(_) => None,
            };
            measurements.push(Measurement {
                test,
                ranks: world.size(),
                bytes: block,
                time_s: timing.time_s(),
                speedup: mpi_s.map(|mpi_s| mpi_s / timing.time_s()),
                rounds: ours.map(|ours| ours.schedule().rounds()),
                volume: ours.map(|ours| ours.schedule().volume()),
                chosen: ours
                    .filter(|_| test == Method::Auto)
                    .map(|ours| ours.algorithm().to_string()),
                repetitions: timing.runs,
            });
        }
    }
    Ok(Comparison {
        collective: options.collective,
        neighbourhood: options.shape.name(),
        offsets: neighbourhood.len(),
        extents: torus.extents().to_vec(),
        verified: true,
        oversubscribed: job::is_crowded(world),
        mpi_reverses_parallel_edges: graph.map(|graph| graph.reverses_parallel_edges),
        crossover: crossover(&measurements),
        measurements,
    })
}

fn methods(options: &Options, neighbourhood: &Neighbourhood) -> Vec<Method> {
    let schedule =
        |algorithm| Schedule::new(options.collective.collective(), neighbourhood, algorithm);
    let is_wanted = |method: &Method| match method {
        _ if !options.algorithm.is_empty() => options.algorithm.contains(method),
        Method::Torus => schedule(Algorithm::Torus).is_ok(),
        Method::TorusDirect => schedule(Algorithm::Torus) != schedule(Algorithm::TorusDirect),
        _ => true,
    };
    Method::value_variants().iter().copied().filter(is_wanted).collect()
}
