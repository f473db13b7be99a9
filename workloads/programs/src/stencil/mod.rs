//! Neighbourhood collectives on a torus: their benchmark, their self-test and a solver on them.

mod benchmark;
mod contender;
mod graph;
mod jacobi;
mod report;
mod self_test;
mod shape;

use clap::value_parser;
use mpi::topology::SimpleCommunicator;

use self::contender::{Method, Operation};
use self::shape::Shape;
use crate::error::WorkloadError;
use crate::output::Printer;
use crate::quantity::{message_bytes, positive_count};

#[derive(clap::Args)]
pub struct Options {
    /// The algorithms to compare [default: all that differ; auto for --jacobi]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    algorithm: Vec<Method>,
    /// The bytes for each neighbour
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = message_bytes)]
    #[arg(default_value = "8,32,128,512,2K,8K,32K,128K")]
    block: Vec<usize>,
    /// Exactly this many exchanges of each algorithm and size [default: by time; 100 for --jacobi]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    iterations: Option<u64>,
    /// The time to spend on each algorithm and size
    #[arg(long, value_name = "MS", default_value_t = 100, conflicts_with = "iterations")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    ms_per_size: u32,
    /// Whether each neighbour gets a block of its own, or all get the same
    #[arg(long, value_enum, default_value_t)]
    collective: Operation,
    /// Instead of timing, check every algorithm on this many random neighbourhoods and tori
    #[arg(long, value_name = "CASES", value_parser = positive_count)]
    #[arg(conflicts_with_all = ["algorithm", "block", "iterations", "collective", "Shape", "jacobi"])]
    self_test: Option<u64>,
    /// Chooses the cases of --self-test
    #[arg(long, default_value_t = 1, requires = "self_test")]
    seed: u64,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    solver: jacobi::Options,
}

impl Options {
    pub fn is_threaded(&self) -> bool {
        self.solver.threads > 1
    }
}

pub fn run(
    world: &SimpleCommunicator,
    options: &Options,
    out: &Printer,
) -> Result<(), WorkloadError> {
    match options.self_test {
        Some(cases) => out.print(Some(self_test::run(world, cases, options.seed)?)),
        None if options.solver.jacobi => out.print(Some(jacobi::run(world, options)?)),
        None => out.print(Some(benchmark::run(world, options)?)),
    }
}
