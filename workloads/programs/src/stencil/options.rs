//! The command line of `stencil`.

use clap::value_parser;
use mpi::Rank;

use super::shape::Shape;
use super::trial::{Method, Operation};
use crate::quantity::{message_bytes, positive_count};

#[derive(clap::Args)]
pub struct Options {
    /// The algorithms to compare [default: all that differ; auto for --jacobi]
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    pub algorithm: Vec<Method>,
    /// The bytes for each neighbour
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = message_bytes)]
    #[arg(default_value = "8,32,128,512,2K,8K,32K,128K")]
    pub block: Vec<usize>,
    /// Exactly this many exchanges of each algorithm and size [default: by time; 100 for --jacobi]
    #[arg(long, value_name = "N", value_parser = positive_count)]
    pub iterations: Option<u64>,
    /// The time to spend on each algorithm and size
    #[arg(long, value_name = "MS", default_value_t = 100, conflicts_with = "iterations")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub ms_per_size: u32,
    /// Whether each neighbour gets a block of its own, or all get the same
    #[arg(long, value_enum, default_value_t)]
    pub collective: Operation,
    /// Instead of timing, check every algorithm on this many random neighbourhoods and tori
    #[arg(long, value_name = "CASES", value_parser = positive_count)]
    #[arg(conflicts_with_all = ["algorithm", "block", "iterations", "collective", "Shape", "jacobi"])]
    pub self_test: Option<u64>,
    /// Chooses the cases of --self-test
    #[arg(long, default_value_t = 1, requires = "self_test")]
    pub seed: u64,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub solver: Solver,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Jacobi solver")]
pub struct Solver {
    /// Instead of timing exchanges, run a 27-point Jacobi solver on them
    #[arg(long, conflicts_with_all = [
        "block", "ms_per_size", "collective", "neighbourhood", "radius", "offsets", "dimensions",
    ])]
    pub jacobi: bool,
    /// Each rank holds a cube with this many cells along an edge
    #[arg(long, value_name = "N", default_value_t = 48, requires = "jacobi")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    pub cells: u16,
    /// Stop once no cell changes by more than this, or after 10,000 iterations
    #[arg(long, value_name = "X", requires = "jacobi", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// One rank computes this many times as long as the others
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, requires = "jacobi", value_parser = factor)]
    pub imbalance: f64,
    /// That rank [default: the last]
    #[arg(long, value_name = "RANK", requires = "imbalance")]
    #[arg(value_parser = value_parser!(Rank).range(0..Rank::MAX.into()))]
    pub slow_rank: Option<Rank>,
    /// OpenMP threads on each rank
    #[arg(long, value_name = "N", default_value_t = 1, requires = "jacobi")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: u16,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|change| *change > 0.0).ok_or("give a number above 0, such as 1e-6")
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|factor| (1.0..=1000.0).contains(factor))
        .ok_or("give a number from 1 to 1000")
}
