//! One-sided calls outside an epoch or their window, or whose two ends disagree on the data.

use std::collections::BTreeMap;

use rankscope_graph::CallId;
use rankscope_text::format::count;
use rankscope_trace::rows::{WindowCall, WindowMemory};
use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::distinct;

/// Of a rank's transfers with one fault, function and pair of datatypes. The further ones are only counted with the last.
const MOST_INSTANCES: usize = 1000;

struct Instance {
    kind: Kind,
    call: CallId,
    object: u32,
    /// Follows the call in a sentence, and is followed by the other call.
    text: String,
    other: Option<u64>,
    /// Its death counts too.
    target: Option<Rank>,
    count: u64,
}

pub fn memories(context: &Context) -> Result<FxHashMap<(u32, Rank), WindowMemory>, TraceError> {
    let rows = context.trace.table::<WindowMemory>()?.read_all()?;
    Ok(rows.into_iter().map(|row| ((row.object, row.rank), row)).collect())
}

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let instance = |kind, call, object, text: &str| Instance {
        kind,
        call,
        object,
        text: text.into(),
        other: None,
        target: None,
        count: 1,
    };
    let mut instances = Vec::from_iter(context.epochs.breaches.iter().map(|breach| Instance {
        other: breach.other,
        ..instance(
            Kind::RmaEpoch,
            (breach.row.rank, breach.row.call),
            breach.row.object,
            &format!(" {}", breach.text),
        )
    }));
    for (&(object, rank), open) in
        context.epochs.open.iter().filter(|((_, rank), _)| context.has_finalized(*rank))
    {
        let text = ", and no call completes that before MPI_Finalize";
        instances.extend(
            open.unfinished().map(|call| instance(Kind::RmaEpoch, (rank, call), object, text)),
        );
    }
    let (memories, mut kept) = (memories(context)?, BTreeMap::new());
    context.trace.table::<WindowCall>()?.for_each(|row| {
        let Some((kind, text)) = fault(context, row, &memories) else { return };
        let key = (row.rank, kind, row.function.as_str(), row.send_type, row.recv_type);
        let (seen, last) = kept.entry(key).or_insert((0, 0));
        *seen += 1;
        if *seen > MOST_INSTANCES {
            return instances[*last].count += 1;
        }
        *last = instances.len();
        instances.push(Instance {
            target: row.target,
            ..instance(kind, (row.rank, row.call), row.object, &text)
        });
    })?;

    let ids = |instance: &Instance| {
        [Some(instance.call), instance.other.map(|call| (instance.call.0, call))]
    };
    let found = context.find(instances.iter().flat_map(ids).flatten())?;
    instances.sort_by_key(|instance| found.get(instance.call).start_ns);
    let mut problems = BTreeMap::new();
    for instance @ &Instance { kind, call: id @ (rank, _), object, ref text, .. } in &instances {
        let calls = Vec::from_iter(ids(instance).into_iter().flatten().map(|id| found.get(id)));
        let problem = problems.entry((kind, context.point(&calls[0]))).or_insert_with(|| {
            let other =
                calls.get(1).map(|call| format!(" {}", context.describe(call))).unwrap_or_default();
            let text = format!(
                "On {}, rank {rank} calls {}{text}{other}.",
                context.object_name(object),
                context.describe(&calls[0])
            );
            Problem { sites: context.sites(&calls), count: 0, ..Problem::at(kind, text, &calls[0]) }
        });
        problem.count += instance.count;
        problem.ranks = distinct(problem.ranks.iter().copied().chain([rank]));
        // A transfer may fail in a later call that completes it, and at its target.
        let is_on_windows = |rank| {
            context
                .fatal_call(rank)
                .and_then(|last| context.function(last.function))
                .is_some_and(|last| last.orders_objects())
        };
        let fails_later =
            instance.target.is_some_and(|target| is_on_windows(rank) || is_on_windows(target));
        problem.is_fatal |= context.has_died_in(id) || (fails_later && kind != Kind::TypeMismatch);
    }
    checked.problems.extend(problems.into_values());
    Ok(())
}

fn fault(
    context: &Context,
    row: &WindowCall,
    memories: &FxHashMap<(u32, Rank), WindowMemory>,
) -> Option<(Kind, String)> {
    let (target, &WindowCall { bytes, recv_bytes, .. }) = (row.target?, row);
    // Without a datatype, an argument was invalid.
    row.send_type.and(row.recv_type)?;
    if let Some(difference) =
        context.signatures.compare(row.send_type, row.recv_type, bytes.min(recv_bytes)).of_bits
    {
        return Some((
            Kind::TypeMismatch,
            format!(", whose origin and target disagree: {}", difference.describe()),
        ));
    } else if bytes > recv_bytes {
        return Some((
            Kind::Truncation,
            format!(", which moves {} bytes into room for {}", count(bytes), count(recv_bytes)),
        ));
    }
    let memory = memories.get(&(row.object, target)).filter(|_| row.span > 0)?;
    let start = i128::from(row.displacement) * i128::from(memory.unit) + i128::from(row.offset);
    let (end, size) = (start + i128::from(row.span), memory.bytes?);
    let text = || {
        format!(
            " for the bytes {start} to {}, but rank {target} has only {} in the window",
            end - 1,
            count(size)
        )
    };
    (start < 0 || end > size.into()).then(|| (Kind::InvalidCall, text()))
}
