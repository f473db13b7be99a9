//! Odd-even transposition sort: each rank sorts its block, then splits it with one neighbour or
//! the other, in as many phases as there are ranks.

pub mod bucket;
mod exchange;
mod file;
mod keys;
mod phase;
mod report;
mod serial;
mod sorter;
mod speedups;
pub mod sweep;
mod variant;
mod verify;

use std::path::PathBuf;

use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use rankscope_outputs::{Kind, Output, Rule};

use self::keys::{Key, Order, Seeded};
use self::report::{SortReport, Summary};
use self::sorter::Sorter;
use self::variant::Variant;
use crate::error::{Result, bad_use};
use crate::job::{self, ROOT};
use crate::output::Printer;
use crate::quantity::{count, positive_count};

const MOST_KEYS_IN_STEPS: u64 = 256;

#[derive(clap::Args)]
pub struct Options {
    /// How to sort. The serial variants use rank 0 alone
    #[arg(long, value_enum, default_value_t)]
    variant: Variant,
    /// The keys on all ranks together, such as 16M [default: 1M; 20k for a quadratic variant; 16 with --steps]
    #[arg(long, value_name = "N", value_parser = count)]
    keys: Option<u64>,
    /// Chooses the keys, which do not depend on the number of ranks
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The order in which the keys start
    #[arg(long, value_enum, default_value_t)]
    order: Order,
    /// The largest key; a small one gives duplicates [default: 4294967295; 99 with --steps]
    #[arg(long, value_name = "N")]
    max_key: Option<u32>,
    /// Read the keys from a text file of whole numbers
    #[arg(long, value_name = "FILE", conflicts_with_all = ["keys", "seed", "order", "max_key"])]
    input: Option<PathBuf>,
    /// Write the sorted keys to a file, one on each line
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long)]
    force: bool,
    /// Sort so many times, and give the median time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = positive_count, conflicts_with = "steps")]
    repeats: u64,
    /// Print the keys after each phase; for at most 256 keys
    #[arg(long, conflicts_with = "csv")]
    steps: bool,
}

pub fn run(world: &SimpleCommunicator, options: &Options, out: &Printer) -> Result<()> {
    let &Options { variant, seed, order, steps, .. } = options;
    if variant == Variant::BucketSort {
        let cause = "the bucket sort has options of its own";
        return Err(bad_use(cause, "run `rankscope-workloads bucket-sort`"));
    }
    let mut rule = Rule::new(options.force).reading(&options.input);
    let output = match &options.output {
        Some(path) => job::on_root(world, || Ok(rule.file(path, Kind::Data)?))?,
        None => None,
    };
    let takes_part = |rank| rank == ROOT || !variant.is_serial();
    let report = job::on_some(world, takes_part, |team| {
        if let Some(path) = &options.input {
            let keys = job::on_root(team, || file::read(path))?;
            let count = job::greatest(team, keys.as_ref().map_or(0, Vec::len) as i64);
            let mut sorter = Sorter::new(team, count as u64)?;
            sorter.scatter(keys);
            return sort(team, sorter, options, output);
        }
        let default_keys = match variant {
            _ if steps => 16,
            _ if variant.is_quadratic() => 20_000,
            _ => 1_000_000,
        };
        let keys = options.keys.unwrap_or(default_keys);
        let max_key = options.max_key.unwrap_or(if steps { 99 } else { u32::MAX });
        let mut sorter = Sorter::new(team, keys)?;
        sorter.generate(&Seeded { keys, seed, order, max_key });
        sort(team, sorter, options, output)
    })?;
    report.map_or(Ok(()), |report| out.print(report))
}

/// Only rank 0 has the `output`.
fn sort<K: Key>(
    team: &SimpleCommunicator,
    mut sorter: Sorter<K>,
    options: &Options,
    output: Option<Output>,
) -> Result<SortReport> {
    let variant = options.variant;
    let keys = sorter.layout.keys;
    if options.steps && keys > MOST_KEYS_IN_STEPS {
        let cause = format!("--steps shows at most {MOST_KEYS_IN_STEPS} keys, not {keys}");
        return Err(bad_use(cause, "sort fewer keys, or leave it out"));
    }
    variant.warn_if_slow(keys);
    let sorted = sorter.median_sort(variant, options.steps, options.repeats)?;
    if options.output.is_some() {
        let keys = sorter.gather().concat();
        job::on_root(team, || output.map_or(Ok(()), |output| file::write(&output, &keys)))?;
    }
    let summary = Summary {
        variant,
        ranks: team.size(),
        keys,
        seed: options.input.is_none().then_some(options.seed),
        time_s: sorted.time_s,
        local_sort_s: sorted.local_sort_s,
        verified: true,
        checksum: format!("{:016x}", sorted.checksum),
    };
    Ok(SortReport { summary, steps: sorted.steps })
}
