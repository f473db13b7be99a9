use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::{ValueEnum, value_parser};
use rankscope_display::plot::PictureFile;
use rankscope_formats::Source;
use rankscope_simulation::jobs::policies::{Conservative, Easy, Fcfs, Gang, ShortestFirst};
use rankscope_simulation::jobs::{
    self, Arrivals, Job, MOST_JOBS, Options, Policy, Summary, Traced,
};
use rankscope_simulation::machine::{MOST_NODES, Placement};
use rankscope_simulation::{Machine, Replay};
use rankscope_text::format::count;
use rankscope_views::simulation::queue;
use serde::Serialize;

use crate::selection::parse_seconds;
use crate::{output, traces};

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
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
    text.parse()
        .ok()
        .filter(|it| (1e-3..=100.0).contains(it))
        .ok_or("not a number from 0.001 to 100")
}

#[derive(Serialize)]
struct Report {
    policy: Builtin,
    nodes: u32,
    jobs: usize,
    skipped_jobs: usize,
    seeds: u32,
    #[serde(flatten)]
    summary: Summary,
    warnings: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    check_options(args)?;
    let mut rule = traces::rule_for(&args.inputs, args.force).reading(&args.machine);
    let gantt = PictureFile::claim_if_named(args.gantt.as_deref(), &mut rule)?;
    let load_map = PictureFile::claim_if_named(args.load_map.as_deref(), &mut rule)?;
    let machine = &args.machine.as_deref().map(Machine::read).transpose()?.unwrap_or_default();
    let is_trace = |path: &PathBuf| path.is_dir() || matches!(Source::find(path), Ok(Some(_)));
    let mut log = match &args.inputs[..] {
        all if all.iter().all(is_trace) => None,
        [path] if args.drawn == Drawn::default() => Some(jobs::read_log(path)?),
        [path] => bail!(
            "{}: a log's jobs are given, and not drawn\nfix: leave out the options for drawn jobs",
            path.display()
        ),
        all => bail!(
            "{}: there are several inputs, and not all are traces\nfix: name one log, or only traces",
            all[0].display()
        ),
    };
    let from_log = log
        .as_ref()
        .and_then(|it| it.processors.map(|it| it.div_ceil(machine.cores_per_node)).or(it.nodes));
    let nodes = args
        .nodes
        .or(machine.nodes)
        .or(from_log)
        .ok_or_else(|| anyhow!("the cluster's size is not known\nfix: give --nodes"))?;
    if let Some(most) = machine.nodes.filter(|&most| most < nodes) {
        bail!(
            "{}: it has {most} nodes, and --nodes is {nodes}\nfix: leave --nodes out",
            machine.path.display()
        );
    }
    let (mut skipped_jobs, mut warnings, mut programs) = (0, Vec::new(), Vec::new());
    match &mut log {
        Some(log) => (skipped_jobs, warnings) = fit_into(log, nodes, machine, args)?,
        None => {
            programs = args
                .inputs
                .iter()
                .map(|path| program(path, nodes, machine, &mut warnings))
                .collect::<Result<_>>()?
        }
    }
    let Drawn { jobs, load, mean_run, largest, seed, seeds } = args.drawn;
    let arrivals = Arrivals {
        jobs: jobs.unwrap_or(if programs.is_empty() { 10_000 } else { 200 }) as usize,
        load: load.unwrap_or(0.7),
        nodes,
        mean_run_s: mean_run.unwrap_or(3600.0),
        largest: largest.unwrap_or(nodes.div_ceil(4)),
        programs: &programs,
    };
    if arrivals.largest > nodes {
        bail!(
            "--largest {}: the cluster has {nodes} nodes\nfix: give at most that",
            arrivals.largest
        );
    }
    let (mut runs, mut counted) = (Vec::new(), 0);
    for turn in 0..seeds.unwrap_or(1) {
        let jobs: Vec<Job> = log.take().map_or_else(
            || arrivals.draw(u64::from(seed.unwrap_or(1)) + u64::from(turn)),
            |it| it.jobs,
        );
        let keeps_slices = turn == 0 && (args.gantt.is_some() || args.load_map.is_some());
        let outcome = jobs::run(
            &jobs,
            &mut *policy(args),
            Options { nodes, machine, programs: &programs, keeps_slices },
        );
        let figures = outcome.figures(&jobs, nodes);
        if keeps_slices {
            gantt.iter().try_for_each(|file| queue::gantt(&outcome.slices, nodes).write(file))?;
            load_map.iter().try_for_each(|file| {
                queue::load(&outcome.slices, nodes, &machine.topology, figures.makespan_s)
                    .write(file)
            })?;
        }
        counted = jobs.len();
        runs.push(figures);
    }
    let report = Report {
        policy: args.policy,
        nodes,
        jobs: counted,
        skipped_jobs,
        seeds: runs.len() as u32,
        summary: Summary::of(&runs),
        warnings,
    };
    output::print_result(args.json, &report, || {
        let name =
            args.policy.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default();
        queue::text(
            format!(
                "Policy: {name}; nodes: {}, jobs: {}",
                count(nodes.into()),
                count(counted as u64)
            ),
            &report.summary,
        )
    })
}

fn check_options(args: &Args) -> Result<()> {
    if args.quantum.is_some_and(|it| it < 1e-3) {
        bail!("--quantum: a turn must last at least 1 ms\nfix: give a time such as 60s");
    } else if !matches!(args.policy, Builtin::Gang)
        && (args.slots.is_some() || args.quantum.is_some())
    {
        bail!(
            "--slots and --quantum are for gang scheduling\nfix: add --policy gang, or leave them out"
        );
    } else if !args.inputs.is_empty()
        && (args.drawn.mean_run.is_some() || args.drawn.largest.is_some())
    {
        bail!(
            "{}: it gives the jobs their times and sizes\nfix: leave out --mean-run and --largest",
            args.inputs[0].display()
        );
    }
    Ok(())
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

/// Turns processors into nodes. Returns how many jobs are left out, and the warnings.
fn fit_into(
    log: &mut jobs::Log,
    nodes: u32,
    machine: &Machine,
    args: &Args,
) -> Result<(usize, Vec<String>)> {
    let (name, before) = (args.inputs[0].display(), log.jobs.len());
    log.jobs.iter_mut().for_each(|job| job.nodes = job.nodes.div_ceil(machine.cores_per_node));
    log.jobs.retain(|job| job.nodes <= nodes);
    if log.jobs.is_empty() {
        bail!("{name}: every job needs more than {nodes} nodes\nfix: raise --nodes");
    }
    let too_large = before - log.jobs.len();
    log.warnings.extend((too_large > 0).then(|| {
        format!("{} jobs need more than {nodes} nodes, and are left out", count(too_large as u64))
    }));
    log.warnings.iter().for_each(|warning| output::warn(&format!("{name}: {warning}")));
    Ok((log.unknown + too_large, log.warnings.clone()))
}

fn program(
    path: &Path,
    nodes: u32,
    machine: &Machine,
    warnings: &mut Vec<String>,
) -> Result<Traced> {
    let trace = traces::open(path)?;
    let needed = (trace.meta().ranks.len() as u32).div_ceil(machine.cores_per_node);
    if needed > nodes {
        bail!(
            "{}: it needs {needed} nodes, and the cluster has {nodes}\nfix: raise --nodes, or `cores_per_node`",
            path.display()
        );
    }
    let replay = Replay::of(&trace)?;
    let placement =
        if machine.placement == Placement::Cyclic { Placement::Cyclic } else { Placement::Block };
    let alone = replay.predict(&Machine { placement, nodes: Some(needed), ..machine.clone() })?;
    alone.notes.iter().for_each(|note| output::warn(&format!("{}: {note}", path.display())));
    warnings.extend(
        alone
            .warnings
            .iter()
            .map(ToString::to_string)
            .chain(alone.notes)
            .map(|it| format!("{}: {it}", path.display())),
    );
    Ok(Traced::new(Box::new(replay), machine, alone.predicted_s))
}
