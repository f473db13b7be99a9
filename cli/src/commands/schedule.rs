use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{ValueEnum, value_parser};
use rankscope_display::plot::PictureFile;
use rankscope_formats::Source;
use rankscope_simulation::Machine;
use rankscope_simulation::jobs::policies::{Conservative, Easy, Fcfs, Gang, ShortestFirst};
use rankscope_simulation::jobs::{Arrivals, MOST_JOBS, Policy, Queue, Report};
use rankscope_simulation::machine::MOST_NODES;
use rankscope_text::format::count;
use rankscope_views::simulation::queue as view;
use serde::Serialize;

use crate::selection::parse_seconds;
use crate::{output, traces};

#[derive(Clone, Copy, ValueEnum)]
enum Builtin {
    Fcfs,
    #[value(aliases = ["sjf", "shortest"])]
    ShortestFirst,
    Easy,
    Conservative,
    Gang,
}

#[derive(clap::Args)]
pub struct Args {
    /// A log in the Standard Workload Format; or traces for the jobs to run; or none, for drawn jobs
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The cluster's size [default: the machine's, or the log's MaxProcs]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=i64::from(MOST_NODES)))]
    nodes: Option<u32>,
    /// The scheduler
    #[arg(long, default_value = "easy", ignore_case = true)]
    policy: Builtin,
    /// A machine file, for the cores of a node, the placement, and the network of traced jobs
    #[arg(long, value_name = "FILE")]
    machine: Option<PathBuf>,
    /// How many jobs may share a node in gang scheduling [default: 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..))]
    slots: Option<u8>,
    /// The length of their turns [default: 5min]
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    quantum: Option<f64>,
    /// Draw the jobs by node and time into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    gantt: Option<PathBuf>,
    /// Draw each node's busy time, in the topology's layout
    #[arg(long, value_name = "FILE")]
    load_map: Option<PathBuf>,
    /// Replace a file that is not an earlier picture
    #[arg(long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    drawn: Drawn,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Drawn jobs")]
struct Drawn {
    /// How many [default: 10000, or 200 of traces]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_JOBS as i64))]
    jobs: Option<u32>,
    /// The work that arrives, as a share of what the cluster can do [default: 0.7]
    #[arg(long, value_name = "SHARE", value_parser = parse_load)]
    load: Option<f64>,
    /// The mean of their exponential run times [default: 60min]
    #[arg(long, value_name = "TIME", value_parser = parse_seconds)]
    mean_run: Option<f64>,
    /// Their sizes are the powers of two up to this [default: a quarter of the nodes]
    #[arg(long, value_name = "NODES", value_parser = value_parser!(u32).range(1..))]
    largest: Option<u32>,
    /// The first seed [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Repeat with so many seeds, and give intervals [default: 1]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    seeds: Option<u32>,
}

fn parse_load(text: &str) -> Result<f64, &'static str> {
    let load = text.parse().ok().filter(|load| (1e-3..=100.0).contains(load));
    load.ok_or("not a number from 0.001 to 100")
}

#[derive(Serialize)]
struct Json<'a> {
    policy: &'a str,
    #[serde(flatten)]
    report: &'a Report,
}

pub fn run(args: &Args) -> Result<()> {
    check_options(args)?;
    let mut rule = traces::rule_for(&args.inputs, args.force).reading(&args.machine);
    let gantt = PictureFile::claim_if_named(args.gantt.as_deref(), &mut rule)?;
    let load_map = PictureFile::claim_if_named(args.load_map.as_deref(), &mut rule)?;
    let machine = &args.machine.as_deref().map(Machine::read).transpose()?.unwrap_or_default();
    let queue = queue(args, machine)?;
    let nodes = queue.nodes;
    let Drawn { jobs, load, mean_run, largest, seed, seeds } = args.drawn;
    let arrivals = Arrivals {
        jobs: jobs.unwrap_or(if args.inputs.is_empty() { 10_000 } else { 200 }) as usize,
        load: load.unwrap_or(0.7),
        mean_run_s: mean_run.unwrap_or(3600.0),
        largest: largest.unwrap_or(nodes.div_ceil(4)),
    };
    let [seed, seeds] = [seed, seeds].map(|number| u64::from(number.unwrap_or(1)));
    let draws = gantt.is_some() || load_map.is_some();
    let report = &queue.play(|| policy(args), arrivals, seed..seed + seeds, draws)?;
    if let Some(file) = &gantt {
        view::gantt(&report.slices, nodes).write(file)?;
    }
    if let Some(file) = &load_map {
        view::load(&report.slices, nodes, &machine.topology, report.first_makespan_s)
            .write(file)?;
    }
    let policy = args.policy.to_possible_value().unwrap_or_default();
    let policy = policy.get_name();
    output::print_result(args.json, &Json { policy, report }, || {
        let [nodes, jobs] = [nodes.into(), report.jobs as u64].map(count);
        view::text(format!("Policy: {policy}; nodes: {nodes}, jobs: {jobs}"), &report.summary)
    })
}

fn check_options(args: &Args) -> Result<()> {
    let sets_turns = args.slots.is_some() || args.quantum.is_some();
    let sets_sizes = args.drawn.mean_run.is_some() || args.drawn.largest.is_some();
    if args.quantum.is_some_and(|quantum_s| quantum_s < 1e-3) {
        bail!("--quantum: a turn must last at least 1 ms\nfix: give a time such as 60s");
    } else if sets_turns && !matches!(args.policy, Builtin::Gang) {
        bail!(
            "--slots and --quantum are for gang scheduling\nfix: add --policy gang, or leave them out"
        );
    } else if sets_sizes && let Some(input) = args.inputs.first() {
        bail!(
            "{}: it gives the jobs their times and sizes\nfix: leave out --mean-run and --largest",
            input.display()
        );
    }
    Ok(())
}

fn queue<'a>(args: &Args, machine: &'a Machine) -> Result<Queue<'a>> {
    let is_trace = |path: &PathBuf| {
        path.is_dir()
            || matches!(Source::find(path), Ok(Some(Source::Paraver(_) | Source::Otf2(_))))
    };
    let warn = |path: &PathBuf, warnings: &[String]| {
        warnings.iter().for_each(|warning| output::warn(&format!("{}: {warning}", path.display())))
    };
    match &args.inputs[..] {
        all if all.iter().all(is_trace) => {
            let mut queue = Queue::new(machine, args.nodes)?;
            for path in all {
                warn(path, &queue.add_program(path, &traces::open(path)?)?);
            }
            Ok(queue)
        }
        [path] if args.drawn == Drawn::default() => Ok(Queue::of_log(path, machine, args.nodes)
            .inspect(|queue| warn(path, &queue.warnings))?),
        [path] => bail!(
            "{}: a log's jobs are given, and not drawn\nfix: leave out the options for drawn jobs",
            path.display()
        ),
        all => bail!(
            "{}: there are several inputs, and not all are traces\nfix: name one log, or only traces",
            all[0].display()
        ),
    }
}

fn policy(args: &Args) -> Box<dyn Policy> {
    match args.policy {
        Builtin::Fcfs => Box::new(Fcfs::default()),
        Builtin::ShortestFirst => Box::new(ShortestFirst::default()),
        Builtin::Easy => Box::new(Easy::default()),
        Builtin::Conservative => Box::new(Conservative::default()),
        Builtin::Gang => {
            Box::new(Gang::new(args.slots.unwrap_or(4).into(), args.quantum.unwrap_or(300.0)))
        }
    }
}
