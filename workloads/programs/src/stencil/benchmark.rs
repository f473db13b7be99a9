//! Times the algorithms against each other.

use std::time::Duration;

use clap::ValueEnum;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_torus::{Algorithm, Neighbourhood, Schedule};

use super::Options;
use super::contender::{Contender, Course, Method};
use super::graph::Graph;
use super::report::{Comparison, Measurement, crossover};
use crate::error::WorkloadError;
use crate::job;
use crate::timing::{self, Effort};

/// In sets of blocks: the two buffers, and scratch space for each algorithm and for auto's trials.
const BUFFERS: usize = 8;

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Comparison, WorkloadError> {
    let neighbourhood = options.shape.neighbourhood()?;
    let torus = options.shape.torus(world)?;
    let methods = methods(options, &neighbourhood);
    let mut blocks = options.block.clone();
    blocks.sort_unstable();
    blocks.dedup();
    let bytes = BUFFERS * neighbourhood.len() * blocks[blocks.len() - 1];
    job::require_memory(world, bytes as u64, "--block")?;
    let graph = methods.contains(&Method::Mpi).then(|| Graph::new(world, &torus, &neighbourhood));

    let mut measurements = Vec::new();
    for block in blocks {
        let mut course = Course::new(world, &torus, &neighbourhood, options.collective, block)?;
        let contenders = methods.iter().map(|&method| course.enter(method, graph.as_ref()));
        let mut contenders = contenders.collect::<Result<Vec<_>, _>>()?;
        // The checked exchange is one of those asked for, and their warm-up.
        let effort = match options.iterations {
            Some(iterations) => Effort::Runs(iterations - 1),
            None => Effort::Budget(Duration::from_millis(options.ms_per_size.into())),
        };
        let mut first_times = Vec::new();
        for (&method, contender) in methods.iter().zip(&mut contenders) {
            first_times.push(course.verify(method, contender)?);
        }
        let mut timings = timing::compare(world, methods.len(), effort, |case, runs| {
            timing::time(runs, || course.run(&mut contenders[case]))
        });
        for (timing, seconds) in timings.iter_mut().zip(first_times).filter(|(it, _)| it.runs == 0)
        {
            timing.add(1, seconds);
        }
        let mpi_s = methods.iter().position(|&it| it == Method::Mpi).map(|at| timings[at].time_s());
        for ((&test, contender), timing) in methods.iter().zip(&contenders).zip(&timings) {
            let ours = match contender {
                Contender::Ours(exchange) => Some(exchange),
                Contender::Mpi(_) => None,
            };
            measurements.push(Measurement {
                test,
                ranks: world.size(),
                bytes: block,
                time_s: timing.time_s(),
                speedup: mpi_s.map(|mpi_s| mpi_s / timing.time_s()),
                rounds: ours.map(|it| it.schedule().rounds()),
                volume: ours.map(|it| it.schedule().volume()),
                chosen: ours.filter(|_| test == Method::Auto).map(|it| it.algorithm().to_string()),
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
