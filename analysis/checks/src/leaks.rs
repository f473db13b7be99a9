//! Requests that nobody completed.

use rankscope_trace::TraceError;
use rankscope_trace::rows::{Pending, PendingKind};

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::{distinct, grouped};

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let mut leaked = Vec::from_iter(context.pending.open.iter().map(|open| &open.row));
    leaked.retain(|row| row.kind != PendingKind::Probe && context.has_finalized(row.rank));
    // PVM has no requests, and a task may be ended inside a call.
    leaked.retain(|_| !context.meta.is_of_pvm());
    // One request may both send and receive.
    leaked.dedup_by(|b, a| (a.rank, a.call) == (b.rank, b.call) && a.kind != b.kind);
    let earliest = |row: &Pending| (row.rank, row.mixed_since.unwrap_or(row.call));
    let suspects = |row: &&Pending| [earliest(row), (row.rank, row.call)];
    let place_of = context.locate(leaked.iter().flat_map(suspects).collect())?;
    leaked.sort_by_cached_key(|row| place_of(earliest(row)).1);
    let groups = grouped(leaked.into_iter().map(|row| (place_of(earliest(row)).0, row)));
    let calls = context.find(groups.iter().map(|(_, group)| earliest(group[0])))?;
    for (_, group) in groups {
        let (call, row @ Pending { rank, .. }) = (calls.get(earliest(group[0])), group[0]);
        let sites = context.sites_at(group.iter().flat_map(suspects).map(|call| place_of(call).0));
        let fault = "was neither completed nor freed before MPI_Finalize";
        let begun_by = context.describe(&call);
        let (text, detail) = if row.mixed_since.is_none() {
            let direction =
                if row.kind == PendingKind::Send { "sends to" } else { "receives from" };
            let envelope = || Some(context.envelope(row.peer?, row.tag?, row.comm?));
            let text = format!("Rank {rank}'s {begun_by} began a request that {fault}.");
            (text, envelope().map(|envelope| format!("it {direction} {envelope}")))
        } else {
            let text = format!(
                "A request of rank {rank} {fault}: that of {begun_by}, or of a later call. MPI gave \
                 them one handle, as it does to all that complete at once."
            );
            let lines = sites[..sites.len().min(5)].join(", ");
            (text, (sites.len() > 1).then(|| format!("the likely lines are {lines}")))
        };
        checked.problems.push(Problem {
            ranks: distinct(group.iter().map(|row| row.rank)),
            details: Vec::from_iter(detail),
            sites,
            count: group.len() as u64,
            ..Problem::at(Kind::RequestLeak, text, &call)
        });
    }
    Ok(())
}
