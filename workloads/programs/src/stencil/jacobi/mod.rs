//! A 27-point Jacobi solver whose halos travel by the torus's collectives.

mod grid;
mod openmp;

use std::mem;
use std::time::Instant;

use clap::value_parser;
use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rankscope_text::format::seconds;
use rankscope_torus::{Algorithm, Block, Exchange, Neighbourhood};
use serde::Serialize;

use self::grid::Grid;
use super::shape::joined;
use crate::error::WorkloadError;
use crate::job;
use crate::output::{Report, facts};
use crate::region;

const DEFAULT_ITERATIONS: u64 = 100;
const ITERATIONS_TO_CONVERGE: u64 = 10_000;
/// Of the difference from the closed form, relative to the solution's amplitude.
const ROUNDING_ERROR: f64 = 1e-10;

#[derive(clap::Args)]
#[group(id = "solver")]
#[command(next_help_heading = "Jacobi solver")]
pub struct Options {
    /// Instead of timing exchanges, run a 27-point Jacobi solver on them
    #[arg(long, conflicts_with_all = [
        "block", "ms_per_size", "collective", "neighbourhood", "radius", "offsets", "dimensions",
    ])]
    pub jacobi: bool,
    /// Each rank holds a cube with this many cells along an edge
    #[arg(long, value_name = "N", default_value_t = 48, requires = "jacobi")]
    #[arg(value_parser = value_parser!(u16).range(1..))]
    cells: u16,
    /// Stop once no cell changes by more than this, or after 10,000 iterations
    #[arg(long, value_name = "X", requires = "jacobi", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// One rank computes this many times as long as the others
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, requires = "jacobi", value_parser = factor)]
    imbalance: f64,
    /// That rank [default: the last]
    #[arg(long, value_name = "RANK", requires = "imbalance")]
    #[arg(value_parser = value_parser!(Rank).range(0..Rank::MAX.into()))]
    slow_rank: Option<Rank>,
    /// OpenMP threads on each rank
    #[arg(long, value_name = "N", default_value_t = 1, requires = "jacobi")]
    #[arg(value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: u16,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| *it > 0.0).ok_or("give a number above 0, such as 1e-6")
}

fn factor(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|it| (1.0..=1000.0).contains(it)).ok_or("give a number from 1 to 1000")
}

#[derive(Serialize)]
pub struct Solution {
    algorithm: String,
    ranks: Rank,
    threads: u16,
    grid: String,
    iterations: u64,
    time_s: f64,
    /// On the rank that spent the least time there, which waited least.
    exchange_s: f64,
    last_change: f64,
    converged: Option<bool>,
    error: f64,
    verified: bool,
}

pub fn run(
    world: &SimpleCommunicator,
    options: &super::Options,
) -> Result<Solution, WorkloadError> {
    let Options { cells, tolerance, imbalance, slow_rank, threads, .. } = options.solver;
    let slow_rank = slow_rank.unwrap_or(world.size() - 1);
    job::require_ranks(world, slow_rank + 1)?;
    let work = if world.rank() == slow_rank { imbalance } else { 1.0 };
    let torus = options.shape.torus(world)?;
    let grid = Grid::new(&torus, cells.into())?;
    job::require_memory(world, 2 * (grid.length() * size_of::<f64>()) as u64, "--cells")?;
    let mut current = job::allocate(world, grid.length(), 0.0, "--cells")?;
    let mut next = job::allocate(world, grid.length(), 0.0, "--cells")?;
    let neighbourhood = Neighbourhood::moore(3, 1)?;
    let (edges, halos) = Block::halos(&[cells.into(); 3], &neighbourhood)?;
    let mut exchange =
        Exchange::alltoallw(&torus, &neighbourhood, edges, halos, algorithm(options)?)?;

    world.barrier();
    let start = Instant::now();
    let (mut iterations, mut last_change, mut exchange_s) = (0, f64::INFINITY, 0.0);
    let has_converged = |change| tolerance.is_some_and(|tolerance| change <= tolerance);
    let most = options.iterations.unwrap_or(if tolerance.is_some() {
        ITERATIONS_TO_CONVERGE
    } else {
        DEFAULT_ITERATIONS
    });
    while iterations < most && !has_converged(last_change) {
        let entered = Instant::now();
        region::named(c"halo", || exchange.run_in_place(&mut current))?;
        exchange_s += entered.elapsed().as_secs_f64();
        let change = region::named(c"sweep", || grid.sweep(&current, &mut next, threads, work));
        last_change = job::greatest(world, change);
        mem::swap(&mut current, &mut next);
        iterations += 1;
    }
    let time_s = job::greatest(world, start.elapsed().as_secs_f64());

    let error = job::greatest(world, grid.error(&current, iterations));
    if error > ROUNDING_ERROR {
        return Err(WorkloadError::WrongResult(format!("it is {error:e} off the closed form")));
    }
    let sides: Vec<_> =
        torus.extents().iter().map(|&it| i64::from(it) * i64::from(cells)).collect();
    Ok(Solution {
        algorithm: exchange.algorithm().to_string(),
        ranks: world.size(),
        threads,
        grid: joined(&sides),
        iterations,
        time_s,
        exchange_s: -job::greatest(world, -exchange_s),
        last_change,
        converged: tolerance.map(|_| has_converged(last_change)),
        error,
        verified: true,
    })
}

fn algorithm(options: &super::Options) -> Result<Algorithm, WorkloadError> {
    let algorithm = match options.algorithm[..] {
        [] => Some(Algorithm::Auto),
        [method] => method.algorithm(),
        _ => None,
    };
    let fix = "name one of straightforward, torus, torus-direct and auto";
    algorithm.ok_or_else(|| {
        WorkloadError::bad_use("the solver runs on one of the torus's algorithms", fix)
    })
}

impl Report for Solution {
    fn text(&self) -> String {
        facts(&[
            ("algorithm", self.algorithm.clone()),
            ("ranks", self.ranks.to_string()),
            ("threads", self.threads.to_string()),
            ("grid", self.grid.clone()),
            ("iterations", self.iterations.to_string()),
            ("time", seconds(self.time_s)),
            ("exchanges", seconds(self.exchange_s)),
            (
                "last change",
                format!(
                    "{:.3e}{}",
                    self.last_change,
                    if self.converged == Some(false) { ", above the tolerance" } else { "" }
                ),
            ),
            ("verified", format!("within {:.1e} of the closed form", self.error)),
        ])
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        [self].into_iter()
    }
}
