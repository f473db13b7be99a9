//! The time of a collective runs from the last entry to the last exit, which leaves out the wait
//! for late members.

use std::ptr;

use rankscope_calls::{Flow, Function};
use rankscope_graph::communicators::Communicators;
use rankscope_trace::{Meta, Name, Trace, TraceError, view};
use rustc_hash::{FxHashMap, FxHashSet};

use super::join::{Call, join};
use crate::{Measurements, Test, median};

/// Past this many operations, only some are kept.
const MOST_OPERATIONS: usize = 1 << 19;
const NOTE: &str = "A time in a trace runs from the last entry to the last exit.";
const SAMPLED: &str = "The trace has over 524,288 collectives, so a sample of them is used.";

view! { Link of collectives { rank, call } }
view! {
    Part of collectives {
        rank, call, comm, persistent, instance, function, bytes_sent, bytes_received
    }
}

#[derive(Clone, Copy)]
struct Operation {
    function: &'static Function,
    members: u32,
    /// One member's part.
    bytes: u64,
    last_entry_ns: i64,
    last_exit_ns: i64,
}

/// Those of the run's collectives that block, and in which all members have parts of one size.
fn timed(meta: &Meta) -> impl Iterator<Item = (Name, &'static Function)> {
    meta.functions.iter().filter_map(|called| {
        let function = Function::named(&called.name)?;
        let is_even = !function.flow()?.is_neighbourhood() && !function.has_varying_counts();
        (is_even && function.is_blocking()).then_some((called.name, function))
    })
}

pub fn tests(meta: &Meta) -> impl Iterator<Item = Test> {
    timed(meta).map(|(_, function)| Test::new(function.name))
}

pub fn collect(trace: &Trace, measurements: &mut Measurements) -> Result<(), TraceError> {
    let communicators = Communicators::of(trace)?;
    let functions = FxHashMap::from_iter(timed(trace.meta()));
    let mut operations = FxHashMap::<_, Operation>::default();
    let mut thinning = 0;
    // Scrambled, because every n-th operation would lock onto a program's loop.
    let is_kept = |&(comm, instance): &(u32, u64), thinning| {
        let scrambled = (instance ^ u64::from(comm) << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        scrambled.leading_zeros() >= thinning
    };
    let add = |(): &mut (), slot: &mut Option<_>, calls: &[Call], part: &Part| {
        let (call, size) = (&calls[calls.len() - 1], communicators.size(part.comm));
        let member = functions
            .get(&part.function)
            .and_then(|function| Operation::of(function, call, part, size));
        *slot = member.map(|member| ((part.comm, part.instance), member));
    };
    join(
        trace,
        |link: &Link| Some((link.rank, link.call)),
        add,
        |(), members| {
            for (key, member) in members {
                if is_kept(&key, thinning) {
                    operations
                        .entry(key)
                        .and_modify(|others| others.join(member))
                        .or_insert(member);
                }
                if operations.len() > MOST_OPERATIONS {
                    thinning += 1;
                    operations.retain(|key, _| is_kept(key, thinning));
                }
            }
        },
    )?;

    let cost_ns = median(trace.meta().hosts.iter().map(|host| host.clock_cost_ns));
    let mut operations = Vec::from_iter(operations);
    operations.retain(|&((comm, _), operation)| {
        operation.members == communicators.size(comm)
            && !communicators.is_inter(comm)
            && !communicators.has_outsiders(comm)
    });
    operations.sort_unstable_by_key(|(key, operation)| (operation.function.name, *key));
    for alike in operations.chunk_by(|a, b| ptr::eq(a.1.function, b.1.function)) {
        let test = Test::new(alike[0].1.function.name);
        let series = measurements.series(&test);
        for (_, operation) in alike {
            let elapsed_ns = operation.last_exit_ns.saturating_sub(operation.last_entry_ns) as f64;
            series.add_on(Some(operation.members), operation.bytes, (elapsed_ns - cost_ns) * 1e-9);
        }
        for members in FxHashSet::from_iter(alike.iter().map(|(_, operation)| operation.members)) {
            measurements.count_input(&test, Some(members), true);
        }
        measurements.note(&test, NOTE.to_owned());
        if thinning > 0 {
            measurements.note(&test, SAMPLED.to_owned());
        }
    }
    Ok(())
}

impl Operation {
    /// With only this member, of `size` in all.
    fn of(function: &'static Function, call: &Call, part: &Part, size: u32) -> Option<Self> {
        // The first on a communicator may open its connections.
        if size < 2 || part.persistent.is_some() || part.instance == 0 || call.error.is_some() {
            return None;
        }
        let bytes = match (function.flow()?, part.bytes_sent, part.bytes_received) {
            (Flow::Allgather | Flow::Alltoall, _, received) => received / u64::from(size),
            (_, 0, only) | (_, only, 0) => only,
            (_, sent, received) => sent.min(received),
        };
        let last_exit_ns = call.exit_ns()?;
        Some(Self { function, members: 1, bytes, last_entry_ns: call.start_ns, last_exit_ns })
    }

    fn join(&mut self, other: Self) {
        self.members = self.members.saturating_add(ptr::eq(other.function, self.function).into());
        // A root that works in place has all the parts, and none of its own.
        self.bytes = self.bytes.min(other.bytes);
        self.last_entry_ns = self.last_entry_ns.max(other.last_entry_ns);
        self.last_exit_ns = self.last_exit_ns.max(other.last_exit_ns);
    }
}
