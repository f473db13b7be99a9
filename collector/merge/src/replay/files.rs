//! The rows of a rank's file access.

use std::collections::BTreeMap;

use rankscope_rawlog::definition::Summed;
use rankscope_rawlog::file_access::{FileAccess, Operation, Purpose};
use rankscope_trace::Rank;
use rankscope_trace::rows::{FileName, Io, IoOperation};
use rustc_hash::FxHashMap;

use crate::clock::HostClock;
use crate::logs::ProcessLog;
use crate::run::Run;

pub struct FileRows<'a> {
    rank: Rank,
    clock: &'a HostClock,
    sites: &'a FxHashMap<u32, u32>,
    paths: FxHashMap<u32, FileName>,
}

impl<'a> FileRows<'a> {
    pub fn new(run: &'a Run, rank: Rank, log: &ProcessLog) -> Self {
        let names = log.defined.file_names.iter();
        Self {
            rank,
            clock: run.clocks.of_rank(rank.index()),
            sites: &run.code.local_sites[rank.index()],
            paths: names.map(|(&id, name)| (id, name.as_str().into())).collect(),
        }
    }

    /// For a record with these ticks. `None` if the file's name is lost.
    pub fn row(&self, thread: u32, access: &FileAccess, ticks: u64) -> Option<Io> {
        let (start, amounts) = (ticks.saturating_sub(access.first_ticks), access.amounts);
        let start_ns = self.clock.ns(start);
        let span_ns =
            self.clock.ns(start.saturating_add(amounts.span_ticks)).saturating_sub(start_ns);
        let is_folded = amounts.count > 1;
        let inside_ns = span_ns.min(self.clock.length_ns(amounts.inside_ticks) as i64);
        Some(Io {
            thread,
            start_ns,
            duration_ns: if is_folded { inside_ns } else { span_ns },
            count: amounts.count,
            span_ns: is_folded.then_some(span_ns),
            bytes: amounts.bytes,
            offset: access.offset,
            site: self.sites.get(&access.site).copied(),
            ..self.empty(access.purpose)?
        })
    }

    /// A row for each file and operation, which spans the time that the log has only totals of.
    pub fn of_totals(&self, log: &ProcessLog) -> Vec<Io> {
        let defined = &log.defined;
        let up = defined.world.as_ref().map_or(log.process.anchor.ticks, |world| world.ticks);
        let end = defined.shutdown.or(defined.newest_totals()).unwrap_or(0);
        let [start_ns, end_ns] =
            [defined.totals_from.unwrap_or(up), end].map(|at| self.clock.ns(at));
        let sums = defined.newest_sums().filter(|sum| sum.kind == Summed::File);
        let rows =
            BTreeMap::from_iter(sums.map(|sum| (sum.id, sum))).into_values().filter_map(|sum| {
                let duration_ns = self.clock.length_ns(sum.ticks) as i64;
                Some(Io {
                    start_ns,
                    duration_ns,
                    count: sum.count,
                    span_ns: Some(end_ns.saturating_sub(start_ns).max(duration_ns)),
                    bytes: sum.bytes,
                    ..self.empty(Purpose::from_code(sum.id)?)?
                })
            });
        rows.collect()
    }

    fn empty(&self, Purpose { file, operation, in_mpi }: Purpose) -> Option<Io> {
        let operation = match operation {
            Operation::Read => IoOperation::Read,
            Operation::Write => IoOperation::Write,
            Operation::Open => IoOperation::Open,
            Operation::Close => IoOperation::Close,
            Operation::Sync => IoOperation::Sync,
            Operation::Metadata => IoOperation::Metadata,
        };
        let path = *self.paths.get(&file)?;
        Some(Io { rank: self.rank, operation, path, in_mpi, ..Io::default() })
    }
}
