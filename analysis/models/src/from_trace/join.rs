//! Joins the rows of a table to the calls that they name, one chunk of calls at a time.

use rankscope_trace::rows::Call;
use rankscope_trace::{Rank, Row, Trace, TraceError};

pub type CallId = (Rank, u64);

pub struct Join<'a, R> {
    pub call_columns: &'a [&'a str],
    /// Those that `call_of` reads.
    pub link_columns: &'a [&'a str],
    pub columns: &'a [&'a str],
    pub call_of: fn(&R) -> Option<CallId>,
}

impl<R: Row> Join<'_, R> {
    /// `add` sums a call's rows up, and gets the chunk's calls as far as that one. `visit` gets each sum.
    pub fn run<S>(
        &self,
        trace: &Trace,
        mut add: impl FnMut(&mut Option<S>, &[Call], &R),
        mut visit: impl FnMut(&S),
    ) -> Result<(), TraceError> {
        let (calls, table, mut index) = (trace.table::<Call>()?, trace.table::<R>()?, Vec::new());
        for chunk in table.chunks() {
            let rows = table.read_chunk(chunk, Some(self.link_columns))?;
            let ids = || rows.iter().filter_map(self.call_of);
            index.extend(ids().min().zip(ids().max()).map(|(first, last)| (chunk, first, last)));
        }
        let id = |call: &Call| (call.rank, call.call);
        for chunk in calls.chunks().iter().filter(|_| !index.is_empty()) {
            let mut calls = calls.read_chunk(chunk, Some(self.call_columns))?;
            calls.sort_unstable_by_key(id);
            let Some((first, last)) = calls.first().map(id).zip(calls.last().map(id)) else {
                continue;
            };
            let mut sums: Vec<_> = calls.iter().map(|_| None).collect();
            let mut join = |row: &R| {
                let wanted = (self.call_of)(row).filter(|it| (first..=last).contains(it));
                if let Some(at) = wanted.and_then(|it| calls.binary_search_by_key(&it, id).ok()) {
                    add(&mut sums[at], &calls[..=at], row);
                }
            };
            // Requests complete in any order, so several chunks of rows may belong to these calls.
            for (chunk, ..) in index.iter().filter(|it| it.1 <= last && first <= it.2) {
                table.scan_chunk(chunk, Some(self.columns), |rows| {
                    rows.iter().for_each(&mut join)
                })?;
            }
            sums.iter().flatten().for_each(&mut visit);
        }
        Ok(())
    }
}
