//! A region's row, from its beginning to its end.

use rankscope_trace::rows::Region;
use rankscope_trace::{Name, Rank};

#[inline]
pub fn begun(rank: Rank, thread: u32, (kind, name): (Name, Name), start_ns: i64) -> Region {
    Region { rank, thread, name, kind, start_ns, duration_ns: None, site: None }
}

/// Without a time, it never ended.
#[inline]
pub fn ended(region: Region, end_ns: Option<i64>) -> Region {
    Region { duration_ns: end_ns.map(|end_ns| (end_ns - region.start_ns).max(0)), ..region }
}

/// The kind and the name of a pause or a flush.
pub fn of_tracer(name: &str) -> (Name, Name) {
    (Region::TRACER.into(), name.into())
}

pub fn of_openmp(name: &str) -> (Name, Name) {
    (Region::OPENMP.into(), name.into())
}

/// Such rows never overlap: one ends where another begins inside it, and goes on afterwards.
pub fn is_task_or_wait(region: &Region) -> bool {
    region.kind == Region::OPENMP
        && matches!(region.name.as_str(), Region::TASK | Region::BARRIER | Region::TASKWAIT)
}
