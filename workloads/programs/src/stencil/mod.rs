//! Neighbourhood collectives on a torus: their benchmark, their self-test and a solver on them.

mod benchmark;
mod graph;
mod jacobi;
mod options;
mod report;
mod self_test;
mod shape;
mod trial;

use mpi::topology::SimpleCommunicator;

pub use self::options::Options;
use crate::error::Result;
use crate::output::Printer;

pub fn run(world: &SimpleCommunicator, options: &Options, out: &Printer) -> Result<()> {
    match options.self_test {
        Some(cases) => out.print(self_test::run(world, cases, options.seed)?),
        None if options.solver.jacobi => out.print(jacobi::run(world, options)?),
        None => out.print(benchmark::run(world, options)?),
    }
}
