//! MPI programs to trace and to calibrate with.

mod error;
mod job;
mod memory;
mod output;
mod quantity;
mod random;
mod region;
mod sort;
mod stencil;
mod synthetic;
mod timing;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;

use crate::error::Result;
use crate::output::{Format, Printer};
use crate::synthetic::{collectives, pingpong, ring, stream};

/// MPI programs to trace and to calibrate with. Start them with mpirun.
#[derive(Parser)]
#[command(name = "rankscope-workloads", version)]
struct Arguments {
    #[command(subcommand)]
    workload: Workload,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Workload {
    /// Sort keys by odd-even transposition, and verify the result
    Sort(sort::Options),
    /// Sort keys by splitters, a multisplit, one all-to-all and a radix sort, on CPUs or GPUs
    BucketSort(sort::bucket::Options),
    /// Time the sorts over numbers of ranks and keys, and print the speed-ups
    Sweep(sort::sweep::Options),
    /// Time neighbourhood collectives on a torus, or run a Jacobi solver on them
    Stencil(stencil::Options),
    /// Time messages of growing size between two ranks
    Pingpong(pingpong::Options),
    /// Time a stream of messages from one rank to another
    Stream(stream::Options),
    /// Time a shift of one message per rank around a ring
    Ring(ring::Options),
    /// Time MPI's collectives over sizes and numbers of ranks
    Collectives(collectives::Options),
}

fn main() -> ExitCode {
    let arguments = Arguments::try_parse();
    // Mesa would look for a display to pick a GPU by, and complain on a node that has none.
    #[allow(unsafe_code)]
    // SAFETY: there is no other thread yet.
    unsafe {
        std::env::set_var("NODEVICE_SELECT", "1")
    };
    // Some libraries take locks above the lowest level, which would show in every latency.
    let threading = match &arguments {
        Ok(Arguments { workload: Workload::Stencil(options), .. })
            if options.solver.threads > 1 =>
        {
            Threading::Funneled
        }
        Ok(Arguments { workload: Workload::BucketSort(_), .. }) => Threading::Funneled,
        _ => Threading::Single,
    };
    let (universe, _) =
        mpi::initialize_with_threading(threading).expect("nothing has started MPI before main");
    let world = universe.world();
    let speaks = world.rank() == job::ROOT;
    let status = match arguments.map(|arguments| run(&world, &arguments)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => {
            if speaks {
                eprintln!("error: {error}");
            }
            error.exit_status()
        }
        Err(usage) => {
            if speaks {
                // There is nowhere left to report a closed terminal.
                let _ = usage.print();
            }
            if usage.use_stderr() { error::BAD_USE } else { 0 }
        }
    };
    // A launcher kills the job when one rank fails, so none may leave before rank 0 has spoken.
    job::sleep_until_all_arrive(&world);
    ExitCode::from(status)
}

fn run(world: &SimpleCommunicator, arguments: &Arguments) -> Result<()> {
    let out = Printer::new(world, arguments.format);
    match &arguments.workload {
        Workload::Sort(options) => sort::run(world, options, &out),
        Workload::BucketSort(options) => out.print(sort::bucket::run(world, options)?),
        Workload::Sweep(options) => sort::sweep::run(world, options, &out),
        Workload::Stencil(options) => stencil::run(world, options, &out),
        Workload::Pingpong(options) => out.print(pingpong::run(world, options)?),
        Workload::Stream(options) => out.print(stream::run(world, options)?),
        Workload::Ring(options) => out.print(ring::run(world, options)?),
        Workload::Collectives(options) => out.print(collectives::run(world, options)?),
    }
}
