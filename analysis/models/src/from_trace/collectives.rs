//! The time of a collective runs from the last entry to the last exit, which leaves out the wait
//! for late members.

use crate::{Measurements, Test};
use rankscope_trace::rows::{Call, Collective};
use rankscope_trace::{Label, Meta, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::join::Join;
use rankscope_graph::communicators::Communicators;

/// Past this many operations, only some are kept.
const MOST_OPERATIONS: usize = 1 << 19;
/// The blocking ones in which all members have parts of one size.
const TIMED: [&str; 11] = [
    "Barrier",
    "Bcast",
    "Reduce",
    "Allreduce",
    "Gather",
    "Scatter",
    "Allgather",
    "Alltoall",
    "Scan",
    "Exscan",
    "Reduce_scatter_block",
];
const JOIN: Join<Collective> = Join {
    call_columns: &["rank", "call", "start_ns", "duration_ns", "error"],
    link_columns: &["rank", "call"],
    columns: &[
        "rank",
        "comm",
        "persistent",
        "instance",
        "function",
        "call",
        "bytes_sent",
        "bytes_received",
    ],
    call_of: |row| Some((row.rank, row.call)),
};

#[derive(Clone, Copy)]
struct Operation {
    name: &'static str,
    members: u32,
    /// One member's part.
    bytes: u64,
    last_entry_ns: i64,
    last_exit_ns: i64,
}

fn timed_name(function: Label) -> Option<&'static str> {
    let name = function.as_str().strip_prefix("MPI_")?;
    Some(name.strip_suffix("_c").unwrap_or(name)).filter(|name| TIMED.contains(name))
}

/// Those that the run called.
pub fn tests(meta: &Meta) -> impl Iterator<Item = Test> {
    meta.functions.iter().filter_map(|function| timed_name(function.name)).map(Test::new)
}

pub fn collect(trace: &Trace, measurements: &mut Measurements) -> Result<(), TraceError> {
    let (communicators, mut operations, mut thinning) =
        (Communicators::of(trace)?, FxHashMap::default(), 0);
    // Scrambled, because every n-th operation would lock onto a program's loop.
    let is_kept = |&(comm, instance): &(u32, u64), thinning| {
        (instance ^ u64::from(comm) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros()
            >= thinning
    };
    let add = |_: &mut Option<()>, calls: &[Call], row: &Collective| {
        let (key, call) = ((row.comm, row.instance), &calls[calls.len() - 1]);
        let Some(member) = Some(communicators.size(row.comm))
            .filter(|&size| size > 1)
            .and_then(|size| member(call, row, size))
        else {
            return;
        };
        if is_kept(&key, thinning) {
            operations
                .entry(key)
                .and_modify(|it: &mut Operation| it.join(member))
                .or_insert(member);
        }
        if operations.len() > MOST_OPERATIONS {
            thinning += 1;
            operations.retain(|key, _| is_kept(key, thinning));
        }
    };
    JOIN.run(trace, add, |()| {})?;

    let cost_ns = crate::median(trace.meta().hosts.iter().map(|host| host.clock_cost_ns));
    let mut operations = Vec::from_iter(operations);
    operations.retain(|((comm, _), it)| {
        it.members == communicators.size(*comm)
            && !communicators.is_inter(*comm)
            && !communicators.has_outsiders(*comm)
    });
    operations.sort_unstable_by_key(|(key, it)| (it.name, *key));
    for of_name in operations.chunk_by(|a, b| a.1.name == b.1.name) {
        let test = Test::new(of_name[0].1.name);
        let samples = measurements.samples(&test);
        for (_, it) in of_name {
            let elapsed_ns = it.last_exit_ns.saturating_sub(it.last_entry_ns) as f64;
            samples.add_on(Some(it.members), it.bytes, (elapsed_ns - cost_ns) * 1e-9);
        }
        measurements
            .note(&test, "A time in a trace runs from the last entry to the last exit.".to_owned());
    }
    Ok(())
}

fn member(call: &Call, row: &Collective, size: u32) -> Option<Operation> {
    // The first on a communicator may open its connections.
    let is_usable = row.persistent.is_none() && row.instance > 0 && call.error.is_none();
    let name = timed_name(row.function).filter(|_| is_usable)?;
    let bytes = match (name, row.bytes_sent, row.bytes_received) {
        ("Allgather" | "Alltoall", _, received) => received / u64::from(size),
        (_, 0, only) | (_, only, 0) => only,
        (_, sent, received) => sent.min(received),
    };
    Some(Operation {
        name,
        members: 1,
        bytes,
        last_entry_ns: call.start_ns,
        last_exit_ns: call.end_ns()?,
    })
}

impl Operation {
    fn join(&mut self, other: Self) {
        self.members = self.members.saturating_add(u32::from(other.name == self.name));
        // A root that works in place has all the parts, and none of its own.
        self.bytes = self.bytes.min(other.bytes);
        self.last_entry_ns = self.last_entry_ns.max(other.last_entry_ns);
        self.last_exit_ns = self.last_exit_ns.max(other.last_exit_ns);
    }
}
