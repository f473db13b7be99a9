use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rankscope_collector::folder;
use rankscope_display::plot::check_name;
use rankscope_rawlog::settings::{DEFAULT_DIR, parse_bytes};
use rankscope_simulation::machine::MOST_NODES;
use rankscope_simulation::{
    Machine, Pattern, Prediction, Replay, Shape, SimulationError, Subject, predict, sweeps,
};
use rankscope_trace::{Trace, TraceError};
use rankscope_viewer::simulation::prediction::{figure, text};

use crate::selection::parse_seconds;
use crate::{output, traces};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Builtin {
    Stencil,
    Sort,
    Allreduce,
    Pingpong,
    Ring,
    Bcast,
}

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR, conflicts_with = "pattern")]
    dir: PathBuf,
    /// The machine file, as `fit --save` begins it
    #[arg(long, value_name = "FILE", required_unless_present = "ideal")]
    machine: Option<PathBuf>,
    /// Write the predicted run as a trace
    #[arg(short, long, value_name = "DIR", conflicts_with = "pattern")]
    output: Option<PathBuf>,
    /// Replace an earlier prediction in that folder
    #[arg(long)]
    force: bool,
    /// Let messages take no time
    #[arg(long)]
    ideal: bool,
    /// Give all ranks the same total of computation
    #[arg(long, conflicts_with = "pattern")]
    balanced: bool,
    /// Also try latency, bandwidth and CPU speed from an eighth to eight times
    #[arg(long)]
    sweep: bool,
    /// Draw that sweep into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// A built-in program, in place of a trace
    #[arg(long, value_name = "NAME", requires = "ranks", help_heading = "Patterns")]
    pattern: Option<Builtin>,
    /// Its number of ranks
    #[arg(long, value_name = "N", requires = "pattern", help_heading = "Patterns", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_NODES / 4)))]
    ranks: Option<u32>,
    /// Its number of steps
    #[arg(
        long,
        value_name = "N",
        default_value_t = 10,
        requires = "pattern",
        help_heading = "Patterns"
    )]
    steps: u32,
    /// The size of each message
    #[arg(long, value_name = "SIZE", default_value = "8KiB", requires = "pattern", help_heading = "Patterns", value_parser = parse_bytes)]
    bytes: u64,
    /// Each rank's computation in a step, such as 2ms
    #[arg(long, value_name = "TIME", default_value = "0", requires = "pattern", help_heading = "Patterns", value_parser = parse_seconds)]
    compute: f64,
}

pub fn run(args: &Args) -> Result<()> {
    args.plot.as_deref().map_or(Ok(()), check_name)?;
    let mut machine = args.machine.as_deref().map(Machine::read).transpose()?.unwrap_or_default();
    if args.ideal {
        machine = Machine {
            path: format!("{} with an ideal network", machine.path.display()).into(),
            ..machine.scaled(0.0, 0.0)
        };
    }
    let (mut prediction, subject): (_, Box<dyn Subject>) = match args.pattern.zip(args.ranks) {
        Some((name, ranks)) => {
            let shape = [
                Shape::Stencil,
                Shape::Sort,
                Shape::Allreduce,
                Shape::PingPong,
                Shape::Ring,
                Shape::Broadcast,
            ][name as usize];
            let pattern = Pattern {
                shape,
                ranks,
                steps: args.steps,
                bytes: args.bytes,
                compute_s: args.compute,
            };
            (predict(&pattern, &machine)?, Box::new(pattern))
        }
        None => {
            let trace = traces::open(&args.dir)?;
            let mut replay = Replay::of(&trace)?;
            args.balanced.then(|| replay.balance());
            let prediction = match &args.output {
                Some(dir) => write(&replay, &trace, &machine, dir, args.force)?,
                None => replay.predict(&machine)?,
            };
            (prediction, Box::new(replay))
        }
    };
    if args.sweep || args.plot.is_some() {
        prediction.sweeps = sweeps(&*subject, &machine)?;
    }
    args.plot.as_ref().map_or(Ok(()), |path| figure(&prediction).write(path))?;
    let next = args.output.as_ref().map(|dir| {
        format!("\nNext: rankscope analyze {}\n", output::quoted(&dir.to_string_lossy()))
    });
    output::print_result(args.json, &prediction, || text(&prediction) + &next.unwrap_or_default())
}

fn write(
    replay: &Replay,
    trace: &Trace,
    machine: &Machine,
    dir: &Path,
    force: bool,
) -> Result<Prediction> {
    if dir.canonicalize().is_ok_and(|dir| trace.dir().canonicalize().is_ok_and(|it| it == dir)) {
        bail!(
            "{}: this is the trace that is being replayed\nfix: give -o another folder",
            dir.display()
        );
    }
    traces::check_place(dir, force)?;
    machine.place(replay.ranks())?;
    let _lock = fs::create_dir_all(dir)
        .and_then(|()| folder::lock(dir))
        .map_err(|cause| TraceError::write(dir, cause))?;
    let mut result = Prediction::default();
    folder::replace_tables(dir, |staging| {
        let (prediction, meta) = replay.write_prediction(trace, machine, staging)?;
        result = prediction;
        Ok::<_, SimulationError>(meta)
    })?;
    Ok(result)
}
