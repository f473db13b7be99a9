//! Joins the rows of a table to the calls that they name, one chunk of calls at a time.

use rankscope_trace::{Chunk, Rank, Trace, TraceError, View, view};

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

/// `call_of` names a row's call, from as few of its columns as can be. `add` sums a call's rows up, and gets
/// notes of its own for the chunk, and the chunk's calls as far as that one. The cores share that.
/// `visit` gets each chunk's notes and sums, in order.
pub fn join<
    R: View,
    Link: View<Row = R::Row> + for<'a> From<&'a R>,
    Notes: Default + Send,
    Sum: Send,
>(
    trace: &Trace,
    call_of: impl Fn(&Link) -> Option<(Rank, u64)> + Sync,
    add: impl Fn(&mut Notes, &mut Option<Sum>, &[Call], &R) + Sync,
    mut visit: impl FnMut(Notes, Vec<Sum>),
) -> Result<(), TraceError> {
    let table = trace.table::<R>()?;
    let (links, mut extents) = (table.view::<Link>(), Vec::new());
    let extent = |chunk: &Chunk| {
        let mut extent = None;
        links.for_each_in(chunk, |link| {
            if let Some(id) = call_of(link) {
                let (low, high) = extent.unwrap_or((id, id));
                extent = Some((low.min(id), high.max(id)));
            }
        })?;
        Ok(extent)
    };
    links.fold_chunks(extent, |extent| extents.push(extent))?;
    let index = Vec::from_iter(
        table.chunks().iter().zip(extents).filter_map(|(chunk, extent)| Some((chunk, extent?))),
    );
    let all_calls = trace.table::<Call>()?.with_chunks(|_| !index.is_empty());
    let id = |call: &Call| (call.rank, call.call);
    let sum_up = |chunk: &Chunk| {
        let (mut calls, mut notes) = (all_calls.read(chunk)?, Notes::default());
        calls.sort_unstable_by_key(id);
        let Some((first, last)) = calls.first().map(id).zip(calls.last().map(id)) else {
            return Ok((notes, Vec::new()));
        };
        let starts = calls.chunk_by(|a, b| a.rank == b.rank).scan(0, |start, own| {
            Some((id(&own[0]), std::mem::replace(start, *start + own.len())))
        });
        let starts = Vec::from_iter(starts);
        // Few of the calls have a sum, and it may be large.
        let (mut places, mut sums) = (vec![None; calls.len()], Vec::new());
        // Requests complete in any order, so several chunks of rows may belong to these calls.
        for (chunk, _) in index.iter().filter(|&&(_, (low, high))| low <= last && first <= high) {
            table.for_each_in(chunk, |row| {
                if let Some(wanted) = call_of(&row.into())
                    && (first..=last).contains(&wanted)
                    && let Some(at) = find(&calls, &starts, wanted)
                {
                    let place = *places[at].get_or_insert(sums.len());
                    sums.resize_with(sums.len().max(place + 1), || None);
                    add(&mut notes, &mut sums[place], &calls[..=at], row);
                }
            })?;
        }
        Ok((notes, places.into_iter().filter_map(|place| sums[place?].take()).collect()))
    };
    all_calls.fold_chunks(sum_up, |(notes, sums)| visit(notes, sums))
}
