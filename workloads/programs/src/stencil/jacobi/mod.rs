//! A 27-point Jacobi solver whose halos travel by the torus's collectives.

mod grid;
mod openmp;

use std::mem;
use std::time::Instant;

use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rankscope_text::format::seconds;
use rankscope_torus::{Algorithm, Block, Exchange, Neighbourhood};
use serde::Serialize;

use self::grid::Grid;
use super::options::{Options, Solver};
use super::shape::joined;
use crate::error::{Result, WorkloadError, bad_use};
use crate::output::{Report, facts};
use crate::{job, memory, region};

const DEFAULT_ITERATIONS: u64 = 100;
const ITERATIONS_TO_CONVERGE: u64 = 10_000;
/// Of the difference from the closed form, relative to the solution's amplitude.
const ROUNDING_ERROR: f64 = 1e-10;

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

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Solution> {
    let Solver { cells, tolerance, imbalance, slow_rank, threads, .. } = options.solver;
    let slow_rank = slow_rank.unwrap_or(world.size() - 1);
    job::require_ranks(world, slow_rank + 1)?;
    let work = if world.rank() == slow_rank { imbalance } else { 1.0 };
    let torus = options.shape.torus(world)?;
    let grid = Grid::new(&torus, cells.into())?;
    memory::require(world, 2 * (grid.length() * size_of::<f64>()) as u64, "--cells")?;
    let mut current = memory::allocate(world, grid.length(), 0.0, "--cells")?;
    let mut next = memory::allocate(world, grid.length(), 0.0, "--cells")?;
    let neighbourhood = Neighbourhood::moore(3, 1)?;
    let (edges, halos) = Block::halos(&[cells.into(); 3], &neighbourhood)?;
    let mut exchange =
        Exchange::alltoallw(&torus, &neighbourhood, edges, halos, algorithm(options)?)?;

    world.barrier();
    let start = Instant::now();
    let mut iterations = 0;
    let mut last_change = f64::INFINITY;
    let mut exchange_s = 0.0;
    let has_converged = |change| tolerance.is_some_and(|tolerance| change <= tolerance);
    let default = if tolerance.is_some() { ITERATIONS_TO_CONVERGE } else { DEFAULT_ITERATIONS };
    let most = options.iterations.unwrap_or(default);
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
    let sides = torus.extents().iter().map(|&ranks| i64::from(ranks) * i64::from(cells));
    Ok(Solution {
        algorithm: exchange.algorithm().to_string(),
        ranks: world.size(),
        threads,
        grid: joined(sides),
        iterations,
        time_s,
        exchange_s: -job::greatest(world, -exchange_s),
        last_change,
        converged: tolerance.map(|_| has_converged(last_change)),
        error,
        verified: true,
    })
}

fn algorithm(options: &Options) -> Result<Algorithm> {
    let algorithm = match options.algorithm[..] {
        [] => Some(Algorithm::Auto),
        [method] => method.algorithm(),
        _ => None,
    };
    let fix = "name one of straightforward, torus, torus-direct and auto";
    algorithm.ok_or_else(|| bad_use("the solver runs on one of the torus's algorithms", fix))
}

impl Report for Solution {
    fn text(&self) -> String {
        let above = if self.converged == Some(false) { ", above the tolerance" } else { "" };
        facts(&[
            ("algorithm", self.algorithm.clone()),
            ("ranks", self.ranks.to_string()),
            ("threads", self.threads.to_string()),
            ("grid", self.grid.clone()),
            ("iterations", self.iterations.to_string()),
            ("time", seconds(self.time_s)),
            ("exchanges", seconds(self.exchange_s)),
            ("last change", format!("{:.3e}{above}", self.last_change)),
            ("verified", format!("within {:.1e} of the closed form", self.error)),
        ])
    }
}
