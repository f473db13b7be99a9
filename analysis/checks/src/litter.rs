//! Messages that nobody received, and requests that nobody completed.

use std::collections::BTreeMap;

use rankscope_trace::rows::{Call, Pending, PendingKind};
use rankscope_trace::{Ending, Rank, TraceError};

use super::context::Context;
use super::leftovers::{Channel, Leftovers};
use super::problem::{Kind, Problem, distinct};
use rankscope_query::names::Point;

/// `finalized` lists, in order, the ranks that have reached `MPI_Finalize`.
pub fn unmatched(
    context: &Context,
    leftovers: &Leftovers,
    finalized: &[Rank],
) -> Result<Vec<Problem>, TraceError> {
    let is_done = |rank| finalized.binary_search(&rank).is_ok();
    let is_in_finalize = |rank: Rank| {
        context.has_every_call(rank) && context.meta.ranks[rank.index()].ending != Ending::Finished
    };
    let unmatched: Vec<_> = (leftovers.untaken.iter())
        .filter(|(channel, _)| is_done(channel.dst))
        .flat_map(|(&channel, sends)| sends.iter().map(move |send| (channel, send)))
        // A sender that is not done may yet cancel.
        .filter(|(channel, _)| is_done(channel.src))
        .filter(|(channel, send)| send.is_final || is_in_finalize(channel.dst))
        .map(|(channel, send)| ((channel.src, send.call), channel))
        .collect();
    let calls = context.find(unmatched.iter().map(|it| it.0))?;
    let groups = by_line(context, unmatched.iter().map(|&(id, channel)| (calls.get(id), channel)));
    let problem = |group: Vec<(Call, Channel)>| {
        let (call, Channel { dst, src, comm, tag }) = group[0];
        let text = format!(
            "Rank {src}'s {} sent a message that was never received: to {}.",
            context.describe(&call),
            context.envelope(dst.0.cast_signed(), tag, comm)
        );
        Problem {
            ranks: distinct(group.iter().flat_map(|(_, it)| [it.src, it.dst])),
            sites: context.sites([&call]),
            count: group.len() as u64,
            ..Problem::at(Kind::UnmatchedMessage, text, &call)
        }
    };
    Ok(groups.map(problem).collect())
}

pub fn leaks(
    context: &Context,
    leftovers: &Leftovers,
    finalized: &[Rank],
) -> Result<Vec<Problem>, TraceError> {
    let mut leaked: Vec<_> = (leftovers.open.iter().map(|open| open.row))
        .filter(|row| row.kind != PendingKind::Probe && finalized.binary_search(&row.rank).is_ok())
        .collect();
    // One request may both send and receive.
    leaked.dedup_by(|b, a| (a.rank, a.call) == (b.rank, b.call) && a.kind != b.kind);
    let earliest = |row: &Pending| (row.rank, row.mixed_since.unwrap_or(row.call));
    let calls =
        context.find(leaked.iter().flat_map(|row| [earliest(row), (row.rank, row.call)]))?;
    let problem = |group: Vec<(Call, &Pending)>| {
        let (call, row) = group[0];
        let suspects: Vec<_> = group
            .iter()
            .flat_map(|(first, row)| [*first, calls.get((row.rank, row.call))])
            .collect();
        let sites = context.sites(&suspects);
        let fault = "was neither completed nor freed before MPI_Finalize";
        let (rank, begun_by) = (row.rank, context.describe(&call));
        let text = match row.mixed_since {
            None => format!("Rank {rank}'s {begun_by} began a request that {fault}."),
            Some(_) => format!(
                "A request of rank {rank} {fault}: that of {begun_by}, or of a later call. MPI gave \
                 them one handle, as it does to all that complete at once."
            ),
        };
        let direction = if row.kind == PendingKind::Send { "sends to" } else { "receives from" };
        let envelope = || Some(context.envelope(row.peer?, row.tag?, row.comm?));
        let detail = match row.mixed_since {
            None => envelope().map(|it| format!("it {direction} {it}")),
            Some(_) => {
                Some(format!("the likely lines are {}", sites[..sites.len().min(5)].join(", ")))
                    .filter(|_| sites.len() > 1)
            }
        };
        Problem {
            ranks: distinct(group.iter().map(|(call, _)| call.rank)),
            details: Vec::from_iter(detail),
            sites,
            count: group.len() as u64,
            ..Problem::at(Kind::RequestLeak, text, &call)
        }
    };
    Ok(by_line(context, leaked.iter().map(|row| (calls.get(earliest(row)), row)))
        .map(problem)
        .collect())
}

/// Each group has its earliest call first.
fn by_line<T>(
    context: &Context,
    instances: impl Iterator<Item = (Call, T)>,
) -> impl Iterator<Item = Vec<(Call, T)>> {
    let mut groups = BTreeMap::<Point, Vec<_>>::new();
    instances.for_each(|it| groups.entry(context.point(&it.0)).or_default().push(it));
    groups.into_values().map(|mut group| {
        group.sort_by_key(|(call, _)| call.start_ns);
        group
    })
}
