//! Totals by file.

use std::collections::BTreeMap;

use rankscope_query::selection::Scope;
use rankscope_query::{Window, seconds};
use rankscope_trace::rows::IoOperation;
use rankscope_trace::{TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::histogram::{octave, octave_start};
use crate::spread::{RankTimes, Spread};

view! {
    Access of io { rank, operation, path, start_ns, duration_ns, count, span_ns, bytes, in_mpi }
    with end_ns
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct FileRow {
    pub path: &'static str,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub reads: u64,
    pub writes: u64,
    /// Opening, closing, syncing and the like.
    pub other_operations: u64,
    /// Of all operations.
    pub time_s: f64,
    /// The part of that inside MPI calls, whose times include it too.
    pub mpi_s: f64,
    /// How many used it.
    pub ranks: usize,
    #[serde(flatten)]
    pub spread: Spread,
    /// By powers of two, the smallest first. A folded run counts with its mean size.
    pub sizes: Vec<SizeRow>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct SizeRow {
    pub from_bytes: u64,
    pub reads: u64,
    pub writes: u64,
}

#[derive(Default)]
struct FileSum {
    row: FileRow,
    mpi_ns: i64,
    sizes: BTreeMap<u32, SizeRow>,
}

fn grow(sum: &mut u64, by: u64) {
    *sum = sum.saturating_add(by);
}

impl FileSum {
    fn add(&mut self, &Access { operation, count, bytes, duration_ns, in_mpi, .. }: &Access) {
        let Self { row, mpi_ns, sizes } = self;
        *mpi_ns = mpi_ns.saturating_add(if in_mpi { duration_ns } else { 0 });
        let (all_bytes, operations) = match operation {
            IoOperation::Read => (&mut row.bytes_read, &mut row.reads),
            IoOperation::Write => (&mut row.bytes_written, &mut row.writes),
            _ => return grow(&mut row.other_operations, count),
        };
        grow(all_bytes, bytes);
        grow(operations, count);
        let octave = octave(bytes / count.max(1));
        let size = sizes.entry(octave).or_default();
        size.from_bytes = octave_start(octave);
        grow(
            if operation == IoOperation::Read { &mut size.reads } else { &mut size.writes },
            count,
        );
    }
}

/// An operation counts if any of it is selected, with that part of its time. A folded run is spread
/// evenly over its time.
fn selected(access: &Access, scope: &Scope) -> Option<Access> {
    let Window { start_ns, end_ns } = Window::new(access.start_ns, access.end_ns());
    let mask = scope.mask(access.rank);
    if !scope.has(access.rank) || !mask.touches(start_ns, end_ns) {
        return None;
    }
    let part = |all: u64| match access.count {
        ..=1 => all,
        _ => mask.share_of(all.try_into().unwrap_or(i64::MAX), start_ns, end_ns).unsigned_abs(),
    };
    let duration_ns = mask.share_of(access.duration_ns, start_ns, end_ns);
    Some(Access { duration_ns, count: part(access.count), bytes: part(access.bytes), ..*access })
}

/// The most time first. `ranks` are those that could have used a file.
pub fn rows(trace: &TraceFolder, scope: &Scope, ranks: usize) -> Result<Vec<FileRow>> {
    let (mut sums, mut times) = (FxHashMap::<_, FileSum>::default(), RankTimes::default());
    trace.table::<Access>()?.for_each(|access| {
        if let Some(access) = selected(access, scope) {
            sums.entry(access.path.as_str()).or_default().add(&access);
            times.add(access.path.as_str(), access.rank, access.duration_ns);
        }
    })?;
    let times = times.extremes();
    let mut rows = Vec::from_iter(sums.into_iter().map(|(path, sum)| FileRow {
        path,
        time_s: times[path].sum_s(),
        mpi_s: seconds(sum.mpi_ns),
        ranks: times[path].ranks(),
        spread: times[path].among(ranks),
        sizes: sum.sizes.into_values().collect(),
        ..sum.row
    }));
    rows.sort_by(|a, b| b.time_s.total_cmp(&a.time_s).then(a.path.cmp(b.path)));
    Ok(rows)
}
