//! MPI programs to trace and to calibrate with.

mod error;
mod job;
mod pingpong;
mod sort;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use serde::Serialize;

use crate::error::WorkloadError;

/// MPI programs to trace and to calibrate with. Start them with mpirun.
#[derive(Parser)]
#[command(name = "rankscope-workloads", version)]
struct Arguments {
    #[command(subcommand)]
    workload: Workload,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Workload {
    /// Time messages of growing size between two ranks
    Pingpong(pingpong::Options),
    /// Sort random keys by parallel odd-even transposition, and verify the result
    Sort(sort::Options),
}

fn main() -> ExitCode {
    // MPI starts before the arguments are read, so that only rank 0 complains about them.
    let universe = mpi::initialize().expect("nothing has started MPI before main");
    let world = universe.world();
    let speaks = world.rank() == job::ROOT;
    let status = match Arguments::try_parse() {
        Ok(arguments) => run(&world, &arguments).map_or_else(
            |error| {
                if speaks {
                    eprintln!("error: {error}");
                }
                error.exit_status()
            },
            |()| 0,
        ),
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

fn run(world: &SimpleCommunicator, arguments: &Arguments) -> Result<(), WorkloadError> {
    match &arguments.workload {
        Workload::Pingpong(options) => print(pingpong::run(world, options)?, arguments.json),
        Workload::Sort(options) => print(sort::run(world, options)?, arguments.json),
    }
}

/// Only rank 0 has a report.
fn print(report: Option<impl Serialize + Display>, json: bool) -> Result<(), WorkloadError> {
    let Some(report) = report else { return Ok(()) };
    let text = if json {
        serde_json::to_string_pretty(&report).map_err(io::Error::from)? + "\n"
    } else {
        report.to_string()
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cause.into()),
        _ => Ok(()),
    }
}
