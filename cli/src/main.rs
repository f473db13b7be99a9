//! The command line: parse, call, print.

mod cache;
mod calibrate;
mod commands;
mod compiler;
mod derived;
mod doctor;
mod imports;
mod library;
mod output;
mod programs;
mod progress;
mod record;
mod selection;
mod team;
mod traces;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use commands::{
    analyze, check, diff, export, fit, gather, import, include, instrument, merge, predict,
    preload, report, schedule, shell, summary, view,
};
use rankscope_outputs::temporary;

/// Bad use or bad input.
const FAILURE: u8 = 2;

/// Trace an unmodified MPI program, then see what happened and why.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Start with: rankscope record -- mpirun -n 4 ./app"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program with tracing, merge its logs, and print the summary to stderr
    Record(record::Args),
    /// Print the profile by function, call site, rank and pair of ranks
    Summary(summary::Args),
    /// Find who waited for whom, the cause, and what a change would gain
    #[command(alias = "analyse")]
    Analyze(analyze::Args),
    /// Explain a hang, and find unsafe sends, races and misuse of MPI
    Check(check::Args),
    /// Explore one trace or two in the terminal, or follow a running job
    View(view::Args),
    /// Show what changed between two runs
    Diff(diff::Args),
    /// Fit latency models to traces, benchmark output or CSV
    Fit(fit::Args),
    /// Write one self-contained HTML page on a run, or on how several scale
    Report(report::Args),
    /// Measure this machine for predictions; start it with your launcher
    Calibrate(commands::calibrate::Args),
    /// Predict a run on another machine, with a function changed, or on more ranks
    Predict(predict::Args),
    /// Run a program in the virtual time of another machine
    Simulate(record::simulate::Args),
    /// Simulate a cluster's queue of jobs
    Schedule(schedule::Args),
    /// Write a trace, or a part of it, as Paraver, OTF2, Perfetto, CSV or a profiler's format
    Export(export::Args),
    /// Make a trace folder from a Paraver or OTF2 trace; the other commands also read those directly
    Import(import::Args),
    #[command(name = imports::APART, hide = true)]
    ImportApart(imports::ApartArgs),
    /// Compile or link a program so that it finds its data races when it is recorded
    Instrument(instrument::Args),
    /// Turn raw logs into Parquet tables; the other commands do this when it is needed
    Merge(merge::Args),
    /// Move logs from this host's local disk into the trace
    Gather(gather::Args),
    /// Print the tracer library's path, for LD_PRELOAD
    Preload(preload::Args),
    /// Print the C header or the Fortran module for naming regions
    Include(include::Args),
    /// Say what was found on this machine, and what will not work
    Doctor(commands::doctor::Args),
    /// Print the completions for a shell
    Completions(shell::CompletionArgs),
    #[command(hide = true)]
    ManPages(shell::ManArgs),
}

fn main() -> ExitCode {
    let done = |()| ExitCode::SUCCESS;
    let command = Cli::parse().command;
    if matches!(command, Command::Record(_) | Command::Simulate(_)) {
        // They pass signals on to the job.
        temporary::leave_signals_to_caller();
    }
    rankscope_work::stored::keep_in(|| cache::folder("results"));
    let result = match command {
        Command::Record(args) => record::run(&args),
        Command::Summary(args) => summary::run(&args).map(done),
        Command::Analyze(args) => analyze::run(&args).map(done),
        Command::Check(args) => check::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::View(args) => view::run(&args).map(done),
        Command::Fit(args) => fit::run(&args).map(done),
        Command::Report(args) => report::run(&args).map(done),
        Command::Calibrate(args) => commands::calibrate::run(&args).map(done),
        Command::Predict(args) => predict::run(&args).map(done),
        Command::Simulate(args) => record::simulate::run(args),
        Command::Schedule(args) => schedule::run(&args).map(done),
        Command::Export(args) => export::run(&args).map(done),
        Command::Import(args) => import::run(&args).map(done),
        Command::ImportApart(args) => imports::run_apart(&args),
        Command::Instrument(args) => instrument::run(&args),
        Command::Merge(args) => merge::run(&args).map(done),
        Command::Gather(args) => gather::run(&args).map(done),
        Command::Preload(args) => preload::run(&args).map(done),
        Command::Include(args) => include::run(&args).map(done),
        Command::Doctor(args) => commands::doctor::run(&args).map(done),
        Command::Completions(args) => shell::completions(&args, Cli::command()).map(done),
        Command::ManPages(args) => shell::man_pages(&args, Cli::command()).map(done),
    };
    rankscope_work::timings::print("end", 0, 0);
    // Threads that are still running drop nothing.
    temporary::remove_all_and_close();
    result.unwrap_or_else(|error| {
        output::report("error", &error.to_string());
        ExitCode::from(FAILURE)
    })
}
