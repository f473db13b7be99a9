//! Joins the rows of a table to the calls that they name, one chunk of calls at a time.

use rankscope_trace::{Rank, Trace, TraceError, View, view};

view! {
    pub Call of calls { rank, thread, call, function, start_ns, duration_ns, bytes, error }
}

impl Call {
    /// The work between folded polls is no part of them, and so counts as coming after.
    pub fn exit_ns(&self) -> Option<i64> {
        Some(self.start_ns.saturating_add(self.duration_ns?))
    }
}

/// `starts` has each rank's first call and its place. A rank's numbers have no gaps.
#[inline]
fn find(
    calls: &[Call],
    starts: &[((Rank, u64), usize)],
    (rank, call): (Rank, u64),
) -> Option<usize> {
    let &((_, first), start) = starts.get(starts.partition_point(|start| start.0.0 < rank))?;
    let at = start.checked_add(call.checked_sub(first)? as usize)?;
    calls.get(at).filter(|found| (found.rank, found.call) == (rank, call)).map(|_| at)
}

/// `call_of` names a row's call, from as few of its columns as can be. `add` sums a call's rows
/// up, and gets the chunk's calls as far as that one. `visit` gets each sum.
pub fn join<R: View, Link: View<Row = R::Row> + for<'a> From<&'a R>, Sum>(
    trace: &Trace,
    call_of: impl Fn(&Link) -> Option<(Rank, u64)>,
    mut add: impl FnMut(&mut Option<Sum>, &[Call], &R),
    mut visit: impl FnMut(&Sum),
) -> Result<(), TraceError> {
    let calls = trace.table::<Call>()?;
    let table = trace.table::<R>()?;
    let links = table.view::<Link>();
    let mut index = Vec::new();
    for chunk in table.chunks() {
        let ids = Vec::from_iter(links.read(chunk)?.iter().filter_map(&call_of));
        index
            .extend(ids.iter().min().zip(ids.iter().max()).map(|(&low, &high)| (chunk, low, high)));
    }
    let id = |call: &Call| (call.rank, call.call);
    let mut sums = Vec::new();
    for chunk in calls.chunks().iter().filter(|_| !index.is_empty()) {
        let mut calls = calls.read(chunk)?;
        calls.sort_unstable_by_key(id);
        let Some((first, last)) = calls.first().map(id).zip(calls.last().map(id)) else { continue };
        let starts = calls.chunk_by(|a, b| a.rank == b.rank).scan(0, |start, own| {
            Some((id(&own[0]), std::mem::replace(start, *start + own.len())))
        });
        let starts = Vec::from_iter(starts);
        sums.clear();
        sums.resize_with(calls.len(), || None);
        // Requests complete in any order, so several chunks of rows may belong to these calls.
        for (chunk, ..) in index.iter().filter(|&&(_, low, high)| low <= last && first <= high) {
            table.for_each_in(chunk, |row| {
                if let Some(wanted) = call_of(&row.into())
                    && (first..=last).contains(&wanted)
                    && let Some(at) = find(&calls, &starts, wanted)
                {
                    add(&mut sums[at], &calls[..=at], row);
                }
            })?;
        }
        sums.iter().flatten().for_each(&mut visit);
    }
    Ok(())
}
