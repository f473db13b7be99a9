//! The `io` table, added up.

use std::collections::BTreeMap;

use rankscope_query::selection::Mask;
use rankscope_trace::rows::{Io, IoOperation};
use rankscope_trace::{Name, TraceError};
use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::inside::Threads;

#[derive(Debug, Clone, Copy, Default)]
pub struct Use {
    pub ns: f64,
    pub on_path_ns: f64,
    pub read: f64,
    pub written: f64,
    /// Reads and writes.
    pub transfers: f64,
}

impl Use {
    pub fn add(&mut self, other: &Self) {
        self.ns += other.ns;
        self.on_path_ns += other.on_path_ns;
        self.read += other.read;
        self.written += other.written;
        self.transfers += other.transfers;
    }

    pub fn bytes(&self) -> f64 {
        self.read + self.written
    }

    pub fn is_writing(&self) -> bool {
        self.written >= self.read
    }
}

/// In the selected time.
#[derive(Default)]
pub struct Usage {
    /// By site and file.
    pub own: FxHashMap<(Option<u32>, Name), Use>,
    /// The bytes of those, by site and track.
    pub bytes: FxHashMap<(Option<u32>, u32), f64>,
    /// What MPI did for its `MPI_File` calls, by file.
    pub in_mpi: BTreeMap<Name, Use>,
    /// The number of the program's own operations on the critical path.
    pub operations_on_path: f64,
}

impl Usage {
    pub fn of(facts: &Facts, on_path: &[Mask]) -> Result<Self, TraceError> {
        let (mut usage, mut names) = (Self::default(), FxHashMap::default());
        let threads = Threads::of(facts, &facts.traced);
        threads.table(facts)?.for_each(|row: &Io| {
            let Some(track) = threads.track(row.rank, row.thread) else { return };
            let (start_ns, end_ns) =
                (row.start_ns, row.end_ns().max(row.start_ns.saturating_add(1)));
            let share = |mask: &Mask| {
                mask.overlap(start_ns, end_ns) as f64
                    / end_ns.saturating_sub(start_ns).max(1) as f64
            };
            let selected = share(facts.real_mask(track));
            if selected == 0.0 {
                return;
            }
            let bytes = |operation| f64::from(row.operation == operation) * row.bytes as f64;
            let moves_data = matches!(row.operation, IoOperation::Read | IoOperation::Write);
            let ns = row.duration_ns.max(0) as f64;
            let critical = selected.min(share(&on_path[track as usize]));
            usage.operations_on_path += if row.in_mpi { 0.0 } else { critical * row.count as f64 };
            let part = Use {
                ns: selected * ns,
                on_path_ns: critical * ns,
                read: selected * bytes(IoOperation::Read),
                written: selected * bytes(IoOperation::Write),
                transfers: selected * f64::from(moves_data) * row.count as f64,
            };
            let path = row.path.as_str();
            let file = *names.entry(path).or_insert_with(|| Name::from(path));
            *usage.bytes.entry((row.site, track)).or_default() +=
                f64::from(!row.in_mpi) * part.bytes();
            match row.in_mpi {
                true => usage.in_mpi.entry(file).or_default().add(&part),
                false => usage.own.entry((row.site, file)).or_default().add(&part),
            }
        })?;
        Ok(usage)
    }
}
