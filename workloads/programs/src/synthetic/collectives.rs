//! MPI's collectives, one call at a time.

use mpi::collective::SystemOperation;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use super::ranks::Teams;
use super::report::{Measurement, Measurements};
use super::sizes::Sizes;
use crate::error::{Result, bad_use};
use crate::job::{self, ROOT};
use crate::memory;
use crate::output::name_of;
use crate::timing::{self, Effort};

type Element = f32;
const ELEMENT: usize = size_of::<Element>();

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Test {
    Allreduce,
    Bcast,
    Reduce,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Scan,
    Barrier,
}

#[derive(clap::Args)]
pub struct Options {
    /// Which collectives to time
    #[arg(long, value_name = "LIST", value_enum, value_delimiter = ',', ignore_case = true)]
    #[arg(default_value = "allreduce,bcast,reduce,allgather,alltoall,barrier")]
    test: Vec<Test>,
    #[command(flatten)]
    sizes: Sizes,
    #[command(flatten)]
    teams: Teams,
}

pub fn run(world: &SimpleCommunicator, options: &Options) -> Result<Measurements> {
    let mut counts: Vec<_> =
        options.sizes.list(1 << 20)?.iter().map(|bytes| bytes.div_ceil(ELEMENT)).collect();
    counts.dedup();
    let effort = Effort::Budget(options.sizes.budget());
    let mut rows = Vec::new();
    for &test in &options.test {
        let counts = if test == Test::Barrier { &[0][..] } else { &counts };
        rows.extend(options.teams.run(world, |team| measure(team, test, counts, effort))?);
    }
    let title =
        "Collectives: time of one call on the slowest rank, with the bytes of one rank's part";
    Ok(Measurements::new(title.into(), rows, job::is_crowded(world)))
}

fn measure(
    team: &SimpleCommunicator,
    test: Test,
    counts: &[usize],
    effort: Effort,
) -> Result<Vec<Measurement>> {
    let ranks = team.size() as usize;
    let (parts_sent, parts_received) = match test {
        Test::Scatter => (ranks, 1),
        Test::Gather | Test::Allgather => (1, ranks),
        Test::Alltoall => (ranks, ranks),
        _ => (1, 1),
    };
    let largest = counts[counts.len() - 1];
    let bytes = largest * ELEMENT * (parts_sent + parts_received);
    memory::require(team, bytes as u64, "--max-bytes")?;
    if i32::try_from(largest * parts_sent.max(parts_received)).is_err() {
        let cause = format!("the parts of {ranks} ranks are more than MPI can count");
        return Err(bad_use(cause, "lower --max-bytes"));
    }
    let send = memory::allocate(team, largest * parts_sent, 1.0, "--max-bytes")?;
    let mut receive = memory::allocate(team, largest * parts_received, 1.0, "--max-bytes")?;
    let timings = timing::compare(team, counts.len(), effort, |case, runs| {
        let send = &send[..counts[case] * parts_sent];
        let receive = &mut receive[..counts[case] * parts_received];
        // Without the barrier, a root would run ahead and overlap one call with the next.
        let alone = |_| {
            team.barrier();
            timing::time(1, || call(team, test, send, receive))
        };
        (0..runs).map(alone).sum()
    });
    let row =
        |(count, timing)| Measurement::new(&name_of(&test), team.size(), count * ELEMENT, timing);
    Ok(counts.iter().copied().zip(&timings).map(row).collect())
}

fn call(team: &SimpleCommunicator, test: Test, send: &[Element], receive: &mut [Element]) {
    let root = team.process_at_rank(ROOT);
    let is_root = team.rank() == ROOT;
    let sum = SystemOperation::sum();
    match test {
        Test::Allreduce => team.all_reduce_into(send, receive, sum),
        Test::Bcast => root.broadcast_into(receive),
        Test::Reduce if is_root => root.reduce_into_root(send, receive, sum),
        Test::Reduce => root.reduce_into(send, sum),
        Test::Gather if is_root => root.gather_into_root(send, receive),
        Test::Gather => root.gather_into(send),
        Test::Scatter if is_root => root.scatter_into_root(send, receive),
        Test::Scatter => root.scatter_into(receive),
        Test::Allgather => team.all_gather_into(send, receive),
        Test::Alltoall => team.all_to_all_into(send, receive),
        Test::Scan => team.scan_into(send, receive, sum),
        Test::Barrier => team.barrier(),
    }
}
