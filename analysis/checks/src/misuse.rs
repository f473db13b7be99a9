//! What the tracer found wrong with calls as they were made, as problems.

use rankscope_trace::TraceError;
use rankscope_trace::rows::{Call, Fault, Misuse};

use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::words::{distinct, grouped};

pub fn check(context: &Context, checked: &mut Checked) -> Result<(), TraceError> {
    let mut rows = context.trace.table::<Misuse>()?.read_all()?;
    rows.sort_by_key(|row| row.time_ns);
    let lines = |row: &Misuse| {
        (row.fault as u8, calls(row).map(|call| call.map(|call| context.point(&call))))
    };
    let groups = grouped(rows.iter().map(|row| (lines(row), row)));
    checked.problems.extend(groups.iter().filter_map(|(_, rows)| problem(context, rows)));
    Ok(())
}

fn calls(row: &Misuse) -> [Option<Call>; 2] {
    let call = |function, site| Call {
        rank: row.rank,
        function,
        site,
        start_ns: row.time_ns,
        ..Call::default()
    };
    [
        Some(call(row.function, row.site)),
        row.other_function.map(|function| call(function, row.other_site)),
    ]
}

fn problem(context: &Context, rows: &[&Misuse]) -> Option<Problem> {
    let (&Misuse { rank, fault, text, .. }, both) = (*rows.first()?, calls(rows[0]));
    let (call, other) = (both[0]?, both[1].map(|call| context.describe(&call)));
    let own = context.describe(&call);
    let is_one_sided =
        |call: &Call| context.function(call.function).is_some_and(|known| known.is_one_sided());
    let (kind, text) = match (fault, other) {
        (Fault::Invalid, other) => {
            let other = other.map(|other| format!(" {other}")).unwrap_or_default();
            (Kind::InvalidCall, format!("Rank {rank}'s {own} is invalid: {text}{other}."))
        }
        (Fault::Overlap, None) => {
            (Kind::BufferOverlap, format!("Rank {rank} calls {own}, but {text}."))
        }
        (Fault::Overlap, Some(other)) => (
            if both.iter().flatten().any(is_one_sided) {
                Kind::RmaRace
            } else {
                Kind::BufferOverlap
            },
            format!("Rank {rank} calls {own} before {other} has completed, and {text}."),
        ),
        (Fault::Modified, other) => (
            Kind::BufferModified,
            format!(
                "On rank {rank}, the buffer that {own} reads was changed or freed before {} completed it. Build with `rankscope instrument` for the line that wrote.",
                other?
            ),
        ),
    };
    Some(Problem {
        ranks: distinct(rows.iter().map(|row| row.rank)),
        sites: context.sites(both.iter().flatten()),
        count: rows.iter().map(|row| row.count).fold(0, u64::saturating_add),
        is_fatal: fault != Fault::Modified && rows.iter().any(|row| is_fatal(context, row)),
        ..Problem::at(kind, text, &call)
    })
}

/// A call that is not recorded, or that MPI aborts under the tracer's question, has no row.
fn is_fatal(context: &Context, row: &Misuse) -> bool {
    let last = context.last_calls.get(row.rank.index()).copied().flatten();
    let is_last = last.is_none_or(|last| last.end_ns().is_some_and(|end_ns| end_ns <= row.time_ns));
    let is_it = |call: &Call| (call.function, call.site) == (row.function, row.site);
    let is_invalid = row.fault == Fault::Invalid && !context.options.is_hung;
    (is_invalid && is_last && context.has_died(row.rank))
        || context.fatal_call(row.rank).is_some_and(is_it)
}
