//! The sort on several numbers of ranks and keys, within one job.

use std::path::PathBuf;

use clap::value_parser;
use mpi::Rank;
use mpi::topology::SimpleCommunicator;
use rankscope_display::plot::PictureFile;
use rankscope_outputs::Rule;

use super::bucket::{self, Choice, Device};
use super::keys::{Order, Seeded};
use super::sorter::Sorter;
use super::speedups::{Run, Speedups};
use super::variant::Variant;
use crate::error::Result;
use crate::job;
use crate::output::Printer;
use crate::quantity::positive_count;
use crate::timing::Timing;

#[derive(clap::Args)]
pub struct Options {
    /// The variants to time, beside `std`
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',')]
    #[arg(default_value = "sendrecv,bucket-sort")]
    variant: Vec<Variant>,
    /// The numbers of ranks, besides 1 [default: 1, 2, 4, … and all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = value_parser!(Rank).range(1..))]
    ranks: Vec<Rank>,
    /// The numbers of keys
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = positive_count)]
    #[arg(default_value = "100k,1M,16M")]
    keys: Vec<u64>,
    /// The sorts whose median time counts
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = positive_count)]
    repeats: u64,
    /// Chooses the keys
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Draw the times and speed-ups into a .svg or .png file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Replace a file that is not an earlier picture
    #[arg(long)]
    force: bool,
}

pub fn run(world: &SimpleCommunicator, options: &Options, out: &Printer) -> Result<()> {
    let claim =
        || Ok(PictureFile::claim_if_named(options.plot.as_deref(), &mut Rule::new(options.force))?);
    let plot = if options.plot.is_some() { job::on_root(world, claim)?.flatten() } else { None };
    let mut sizes = job::team_sizes(world, &options.ranks, 1)?;
    if sizes[0] != 1 {
        sizes.insert(0, 1);
    }
    let mut cases = vec![(Variant::Std, 1)];
    for &variant in &options.variant {
        for &ranks in if variant.is_serial() { &[1][..] } else { &sizes } {
            if !cases.contains(&(variant, ranks)) {
                cases.push((variant, ranks));
            }
        }
    }
    let mut runs = Vec::new();
    for &keys in &options.keys {
        let input = Seeded { keys, seed: options.seed, order: Order::Random, max_key: u32::MAX };
        runs.extend(time_cases(world, &cases, &input, options.repeats)?);
    }
    let largest = |rank| rank < sizes[sizes.len() - 1];
    let oversubscribed = job::on_some(world, largest, |team| Ok(job::is_crowded(team)))?;
    let Some(oversubscribed) = oversubscribed.filter(|_| !runs.is_empty()) else { return Ok(()) };
    let table = Speedups { oversubscribed, runs };
    let figure = table.figure();
    out.print(table)?;
    Ok(plot.map_or(Ok(()), |file| figure.write(&file))?)
}

/// The cases take turns, and the first is the baseline. Only rank 0 gets results.
fn time_cases(
    world: &SimpleCommunicator,
    cases: &[(Variant, Rank)],
    input: &Seeded,
    repeats: u64,
) -> Result<Vec<Run>> {
    let mut timings = vec![Timing::default(); cases.len()];
    for repeat in 0..repeats {
        for (&(variant, ranks), timing) in cases.iter().zip(&mut timings) {
            let time = |team: &SimpleCommunicator| time_once(team, variant, input, repeat == 0);
            if let Some(time_s) = job::on_some(world, |rank| rank < ranks, time)? {
                timing.add(1, time_s);
            }
        }
    }
    if timings[0].runs == 0 {
        return Ok(Vec::new());
    }
    let run = |(&(variant, ranks), timing): (&(Variant, Rank), &Timing)| {
        let time_s = timing.time_s();
        let fewest = cases.iter().position(|case| case.0 == variant).unwrap_or_default();
        let scaling = timings[fewest].time_s() / time_s;
        let (speedup, efficiency) = (timings[0].time_s() / time_s, scaling / f64::from(ranks));
        Run { variant, keys: input.keys, ranks, time_s, speedup, scaling, efficiency }
    };
    Ok(cases.iter().zip(&timings).map(run).collect())
}

fn time_once(
    team: &SimpleCommunicator,
    variant: Variant,
    input: &Seeded,
    warns: bool,
) -> Result<f64> {
    if variant == Variant::BucketSort {
        return Ok(bucket::sort(team, &Device::open(team, Choice::Cpu, 1)?, input, 0.0)?.time_s);
    }
    let mut sorter = Sorter::new(team, input.keys)?;
    sorter.generate(input);
    if warns {
        variant.warn_if_slow(input.keys);
    }
    Ok(sorter.sort(variant, false)?.time_s)
}
