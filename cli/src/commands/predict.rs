use std::path::PathBuf;

use anyhow::{Result, bail};
use rankscope_display::plot::PictureFile;
use rankscope_job::settings::DEFAULT_DIR;
use rankscope_simulation::machine::MOST_NODES;
use rankscope_simulation::{Machine, Pattern, Replay, Shape, Subject, predict, sweeps};
use rankscope_text::parse_bytes;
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
    /// The trace folder, or a .prv or .otf2 file
    #[arg(default_value = DEFAULT_DIR, conflicts_with = "pattern")]
    dir: PathBuf,
    /// The machine file, as `fit --save` begins it; needed unless --ideal is given
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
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
    /// Its number of ranks
    #[arg(long, value_name = "N", requires = "pattern", value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_NODES / 4)))]
    ranks: Option<u32>,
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

pub fn run(args: &Args) -> Result<()> {
    if args.machine.is_none() && !args.ideal {
        bail!(
            "no machine is named to predict for\nfix: add --machine FILE, or --ideal for a network on which messages take no time"
        );
    }
    let Builtin { ref pattern, ranks, steps, bytes, compute } = args.builtin;
    let pattern = PATTERNS.into_iter().find(|&(name, _)| pattern.as_deref() == Some(name));
    let trace = pattern.is_none().then_some(&args.dir);
    let mut rule = traces::rule_for(trace, args.force).reading(&args.machine);
    let plot = PictureFile::claim_if_named(args.plot.as_deref(), &mut rule)?;
    let predicted = args.output.as_ref().map(|dir| rule.derived_trace(dir)).transpose()?;
    let mut machine = args.machine.as_deref().map(Machine::read).transpose()?.unwrap_or_default();
    if args.ideal {
        machine = machine.ideal();
    }
    let (mut prediction, subject): (_, Box<dyn Subject>) = match pattern.zip(ranks) {
        Some(((_, shape), ranks)) => {
            let pattern = Pattern { shape, ranks, steps, bytes, compute_s: compute };
            (predict(&pattern, &machine)?, Box::new(pattern))
        }
        None => {
            let trace = traces::open(&args.dir)?;
            let mut replay = Replay::of(&trace)?;
            args.balanced.then(|| replay.balance());
            let prediction = match &predicted {
                Some(output) => {
                    let draft = output.draft()?;
                    let (prediction, meta) =
                        replay.write_prediction(&trace, &machine, draft.path())?;
                    let _lock = derived::lock(output.dir())?;
                    derived::publish(output, draft.path(), meta)?;
                    prediction
                }
                None => replay.predict(&machine)?,
            };
            (prediction, Box::new(replay))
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
