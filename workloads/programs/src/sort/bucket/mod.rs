//! The bucket sort: splitters from a sample, a multisplit, one `MPI_Alltoallv`, and a radix sort.

mod device;
#[cfg(feature = "gpu")]
mod gpu;
mod report;
mod splitters;

use std::ffi::CStr;
use std::mem;
use std::time::Instant;

use mpi::Count;
use mpi::datatype::{Partition, PartitionMut};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rankscope_multisplit::room;

pub use self::device::{Choice, Device};
use self::report::BucketReport;
use self::splitters::{Splitters, sum_of_earlier};
use super::keys::{Layout, Order, Seeded};
use super::verify::{self, Digest};
use crate::error::{Result, bad_use};
use crate::quantity::count;
use crate::random::scramble;
use crate::{job, memory, region};

#[derive(clap::Args)]
pub struct Options {
    /// The keys on all ranks together, such as 40M
    #[arg(long, value_name = "N", default_value = "1M", value_parser = count)]
    keys: u64,
    /// Chooses the keys, which are those of `sort`
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The order in which the keys start
    #[arg(long, value_enum, default_value_t)]
    order: Order,
    /// The largest key; a small one gives duplicates
    #[arg(long, value_name = "N", default_value_t = u32::MAX)]
    max_key: u32,
    /// Give this share of the keys one and the same value
    #[arg(long, value_name = "SHARE", default_value_t = 0.0, value_parser = share)]
    equal: f64,
    /// Where to split and sort
    #[arg(long, value_enum, default_value_t)]
    device: Choice,
    /// Each rank's threads on the CPU
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: u16,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("not a number from 0 to 1")
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<BucketReport> {
    let &Options { keys, seed, order, max_key, equal, device, threads } = options;
    let device = Device::open(world, device, threads.into())?;
    sort(world, &device, &Seeded { keys, seed, order, max_key }, equal)
}

/// The times are the slowest rank's, without making and verifying the keys.
pub fn sort(
    team: &SimpleCommunicator,
    device: &Device,
    input: &Seeded,
    equal: f64,
) -> Result<BucketReport> {
    let layout = Layout::new(input.keys, team.size());
    // A rank may get more than its share.
    let most = layout.block + layout.block / 8;
    layout.require_countable(most)?;
    memory::require(team, 2 * most * size_of::<u32>() as u64, "--keys")?;
    let (mut keys, mut spare) = (room(most as usize + 1), room(most as usize + 1));
    spare.fill(1);
    let is_equal = |at: u64| (scramble(!at) as f64) < equal * u64::MAX as f64 || equal == 1.0;
    let key = |at| if is_equal(at) { input.max_key / 2 } else { input.key(at) };
    keys.clear();
    keys.extend(layout.positions(team.rank()).map(key));
    let before = Digest::of(&keys, 0);

    team.barrier();
    let start = Instant::now();
    let sample = || Ok(Splitters::sample(team, &keys, layout.block));
    let (splitters, splitters_s) = phase(team, c"splitters", sample)?;
    let split = || device.split(&splitters, &mut keys, &mut spare);
    let (offsets, multisplit_s) = phase(team, c"multisplit", split)?;
    let send = || exchange(team, &splitters.cuts(team, &offsets), &spare, &mut keys);
    let ((), exchange_s) = phase(team, c"exchange", send)?;
    spare.resize(spare.len().max(keys.len()), 0);
    let ((), radix_sort_s) = phase(team, c"radix sort", || device.sort(&mut keys, &mut spare))?;
    let time_s = job::greatest(team, start.elapsed().as_secs_f64());

    let after = Digest::of(&keys, sum_of_earlier(team, &[keys.len() as u64])[0]);
    let checksum = verify::checksum(team, before, after)?;
    Ok(BucketReport {
        device: device.to_string(),
        ranks: team.size(),
        keys: input.keys,
        seed: input.seed,
        time_s,
        splitters_s: job::greatest(team, splitters_s),
        multisplit_s: job::greatest(team, multisplit_s),
        exchange_s: job::greatest(team, exchange_s),
        radix_sort_s: job::greatest(team, radix_sort_s),
        imbalance: job::greatest(team, keys.len() as f64).max(1.0) / layout.block.max(1) as f64,
        verified: true,
        checksum: format!("{checksum:016x}"),
    })
}

/// Runs `work` as a region, and gives this rank's seconds with its result.
fn phase<T>(
    team: &SimpleCommunicator,
    name: &CStr,
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, f64)> {
    let start = Instant::now();
    let result = region::named(name, work);
    let seconds = start.elapsed().as_secs_f64();
    Ok((job::agree(team, result)?, seconds))
}

/// Rank `r` gets `from[cuts[r]..cuts[r + 1]]`.
fn exchange(
    team: &SimpleCommunicator,
    cuts: &[usize],
    from: &[u32],
    to: &mut Vec<u32>,
) -> Result<()> {
    let sent = Vec::from_iter(cuts.windows(2).map(|ends| (ends[1] - ends[0]) as Count));
    let mut received = vec![0; sent.len()];
    team.all_to_all_into(&sent[..], &mut received[..]);
    let total: u64 = received.iter().map(|&count: &Count| count as u64).sum();
    if job::greatest(team, total as f64) > f64::from(Count::MAX) {
        let cause = "a rank's share does not fit in one MPI message";
        return Err(bad_use(cause, "start more ranks"));
    }
    to.resize(total as usize, 0);
    let starts = |counts: &[Count]| {
        Vec::from_iter(counts.iter().scan(0, |sum, count| Some(mem::replace(sum, *sum + count))))
    };
    team.all_to_all_varcount_into(
        &Partition::new(from, &sent[..], starts(&sent)),
        &mut PartitionMut::new(&mut to[..], &received[..], starts(&received)),
    );
    Ok(())
}
