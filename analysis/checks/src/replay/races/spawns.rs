//! A task of PVM sends nothing before it has been spawned.

use rankscope_calls::Detail;
use rankscope_graph::memory::{OrderedGraph, Tick, number};
use rankscope_trace::TraceError;
use rankscope_trace::rows::Call;

use crate::context::Context;

/// Raises, for each message, the last tick of its receiver that happens before its send. The trace
/// does not say which call made a task, so it is the last one before the task's start.
pub fn order_after_spawns(
    context: &Context,
    graph: &OrderedGraph,
    of_receiver: &mut [Tick],
) -> Result<(), TraceError> {
    let spawning = context.called(|function| function.detail == Detail::SpawnTasks);
    if spawning.is_empty() {
        return Ok(());
    }
    let mut spawns = vec![Vec::new(); graph.calls.len()];
    context.trace.table()?.for_each(|row: &Call| {
        let call = number(&graph.calls, row.rank, Some(row.call));
        if let Some(call) = call.filter(|_| spawning.contains(&row.function)) {
            spawns[row.rank.index()].push((row.start_ns, graph.entry(row.rank, call)));
        }
    })?;
    spawns.iter_mut().for_each(|own| own.sort_unstable());
    for (message, tick) in graph.messages.iter().zip(of_receiver) {
        let (own, sender) =
            (&spawns[message.dst.index()], &context.meta.ranks[message.src.index()]);
        let earlier = &own[..own.partition_point(|&(start_ns, _)| start_ns < sender.from_ns)];
        *tick = earlier.last().map_or(*tick, |&(_, spawned)| spawned.max(*tick));
    }
    Ok(())
}
