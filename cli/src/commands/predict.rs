use std::path::PathBuf;
use std::{panic, thread};

use anyhow::{Result, bail};
use rankscope_display::plot::PictureFile;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_outputs::TraceOutput;
use rankscope_simulation::extrapolation::extrapolate;
use rankscope_simulation::machine::MOST_NODES;
use rankscope_simulation::{Machine, Pattern, Prediction, Replay, Shape, Subject, predict, sweeps};
use rankscope_text::parse_bytes;
use rankscope_views::simulation::extrapolation;
use rankscope_views::simulation::prediction::{figure, text};

use crate::selection::parse_seconds;
use crate::{derived, output, traces};

const PATTERNS: [(&str, Shape); 6] = [
    ("stencil", Shape::Stencil),
    ("sort", Shape::Sort),
    ("allreduce", Shape::Allreduce),
    ("pingpong", Shape::PingPong),
    ("ring", Shape::Ring),
    ("bcast", Shape::Broadcast),
];

#[derive(clap::Args)]
pub struct Args {
    /// The trace folder, or a .prv or .otf2 file; three or more for --ranks
    #[arg(value_name = "DIR", default_value = DEFAULT_DIR, conflicts_with = "pattern")]
    dirs: Vec<PathBuf>,
    /// The machine file, as `calibrate` writes it
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// The calibration of the machine that recorded the trace, for the CPU speed and the interval
    #[arg(long, value_name = "FILE", conflicts_with = "pattern")]
    recorded_on: Option<PathBuf>,
    /// Make a function so many times as fast, such as solve=2; may be repeated
    #[arg(long, value_name = "FUNCTION=TIMES", value_parser = parse_speed_up, conflicts_with_all = ["pattern", "output"])]
    faster: Vec<(String, f64)>,
    /// Give all ranks the same time in a function
    #[arg(long, value_name = "FUNCTION", conflicts_with_all = ["pattern", "output", "balanced", "faster"])]
    balance: Option<String>,
    /// Predict the time on so many ranks: from traces on fewer, or of a pattern
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_NODES / 4)))]
    ranks: Option<u32>,
    /// Write the predicted run as a trace
    #[arg(short, long, value_name = "DIR", conflicts_with = "pattern")]
    output: Option<PathBuf>,
    /// Replace an earlier prediction in that folder, and a file that is not an earlier picture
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
    #[command(flatten)]
    builtin: Builtin,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Patterns")]
struct Builtin {
    /// A built-in program, in place of a trace
    #[arg(long, value_name = "NAME", requires = "ranks", value_parser = PATTERNS.map(|(name, _)| name))]
    pattern: Option<String>,
    /// Its number of steps
    #[arg(long, value_name = "N", default_value_t = 10, requires = "pattern")]
    steps: u32,
    /// The size of each message
    #[arg(long, value_name = "SIZE", default_value = "8KiB", requires = "pattern", value_parser = parse_bytes)]
    bytes: u64,
    /// Each rank's computation in a step, such as 2ms
    #[arg(long, value_name = "TIME", default_value = "0", requires = "pattern", value_parser = parse_seconds)]
    compute: f64,
}

fn parse_speed_up(text: &str) -> Result<(String, f64), String> {
    let parts = text.rsplit_once('=').and_then(|(name, times)| {
        Some((name.trim().to_owned(), times.trim().trim_end_matches('x').parse().ok()?))
    });
    let parts =
        parts.filter(|(name, times)| !name.is_empty() && (1e-6..=f64::INFINITY).contains(times));
    parts.ok_or(
        "expected a function and how many times as fast it becomes, such as solve=2".to_owned(),
    )
}

pub fn run(args: &Args) -> Result<()> {
    let Builtin { ref pattern, steps, bytes, compute } = args.builtin;
    let pattern = PATTERNS.into_iter().find(|&(name, _)| pattern.as_deref() == Some(name));
    if pattern.is_none() && (args.ranks.is_some() || args.dirs.len() > 1) {
        return on_more_ranks(args);
    } else if args.machine.is_none()
        && !args.ideal
        && args.faster.is_empty()
        && args.balance.is_none()
    {
        bail!(
            "no machine is named to predict for\nfix: add --machine FILE, or --ideal for a network on which messages take no time"
        );
    }
    let trace = pattern.is_none().then_some(&args.dirs[0]);
    let mut rule =
        traces::rule_for(trace, args.force).reading(&args.machine).reading(&args.recorded_on);
    let plot = PictureFile::claim_if_named(args.plot.as_deref(), &mut rule)?;
    let predicted = args.output.as_ref().map(|dir| rule.derived_trace(dir)).transpose()?;
    let mut machine = args.machine.as_deref().map(Machine::read).transpose()?;
    if args.ideal {
        machine =
            Some(machine.unwrap_or(Machine { assumed: Vec::new(), ..Machine::default() }).ideal());
    }
    let (mut prediction, subject, machine): (_, Box<dyn Subject>, _) = match pattern.zip(args.ranks)
    {
        Some(((_, shape), ranks)) => {
            let (pattern, machine) = (
                Pattern { shape, ranks, steps, bytes, compute_s: compute },
                machine.unwrap_or_default(),
            );
            let mut prediction = predict(&pattern, &machine)?;
            prediction.try_noise(&pattern, &machine)?;
            (prediction, Box::new(pattern), machine)
        }
        None => {
            let (prediction, replay, machine) = of_trace(args, machine, predicted.as_ref())?;
            (prediction, Box::new(replay), machine)
        }
    };
    if args.sweep || args.plot.is_some() {
        prediction.sweeps = sweeps(&*subject, &machine)?;
    }
    plot.map_or(Ok(()), |file| figure(&prediction).write(&file))?;
    let next = args.output.as_ref().map(|dir| {
        format!("\nNext: rankscope analyze {}\n", output::quoted(&dir.to_string_lossy()))
    });
    output::print_result(args.json, &prediction, || text(&prediction) + &next.unwrap_or_default())
}

/// Without a `target`, for the machine that recorded it.
fn of_trace(
    args: &Args,
    target: Option<Machine>,
    output: Option<&TraceOutput>,
) -> Result<(Prediction, Replay, Machine)> {
    let recorded_on = args.recorded_on.as_deref().map(Machine::read).transpose()?;
    let trace = traces::open(&args.dirs[0])?;
    let mut replay = Replay::of(&trace)?;
    args.balanced.then(|| replay.balance());
    if !args.faster.is_empty() {
        replay.speed_up(&trace, &args.faster)?;
    }
    args.balance.as_ref().map(|function| replay.balance_function(&trace, function)).transpose()?;
    let own = Machine::that_recorded(&trace, recorded_on.as_ref())?;
    let is_own = target.is_none();
    let machine = target
        .map_or_else(|| own.clone(), |target| target.for_run(trace.meta(), recorded_on.as_ref()));
    let predict = || {
        let Some(output) = output else { return Ok(replay.predict(&machine)?) };
        let draft = output.draft()?;
        let (prediction, meta) = replay.write_prediction(&trace, &machine, draft.path())?;
        let _lock = derived::lock(output.dir())?;
        derived::publish(output, draft.path(), meta)?;
        anyhow::Ok(prediction)
    };
    let (prediction, error_s) = thread::scope(|threads| {
        let error_s = threads.spawn(|| replay.error_s(&own));
        (predict(), error_s.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
    });
    let mut prediction = prediction?;
    prediction.try_noise(&replay, &machine)?;
    replay.add_doubts(&mut prediction, &machine, error_s?, is_own)?;
    Ok((prediction, replay, machine))
}

fn on_more_ranks(args: &Args) -> Result<()> {
    let Some(ranks) = args.ranks else {
        bail!(
            "several traces are for predicting the time on more ranks\nfix: add --ranks N, or name one trace"
        );
    };
    let has_files = [&args.machine, &args.recorded_on, &args.output, &args.plot]
        .iter()
        .any(|file| file.is_some());
    if has_files
        || args.ideal
        || args.balanced
        || args.sweep
        || args.balance.is_some()
        || !args.faster.is_empty()
    {
        bail!(
            "--ranks goes on from the recorded runs as they were, and takes no option but --json\nfix: leave the others out, or first change each trace with `rankscope predict -o`"
        );
    }
    let open = |dir: &PathBuf| Ok((dir.display().to_string(), traces::open(dir)?));
    let result = extrapolate(&args.dirs.iter().map(open).collect::<Result<Vec<_>>>()?, ranks)?;
    result.warnings.iter().for_each(|warning| output::warn(warning));
    output::print_result(args.json, &result, || extrapolation::text(&result))
}
