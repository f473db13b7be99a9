//! Where a replay's rows go: into the tables, or only into the bounds for the clocks.

use std::collections::BTreeMap;
use std::path::Path;

use rankscope_trace::rows::{Call, Collective, Partner, Pending, Region, State, Total};
use rankscope_trace::{Row, TableWriter, TraceError};

use crate::clock::Bounds;

pub trait Sink {
    fn call(&mut self, _: impl FnOnce() -> Call) {}
    fn collective(&mut self, _: Collective) {}
    fn region(&mut self, _: Region) {}
    fn state(&mut self, _: State) {}
    fn partner(&mut self, _: Partner) {}
    fn pending(&mut self, _: Pending) {}
    fn total(&mut self, _: Total) {}
    /// A collective that no member leaves before all have entered.
    fn meeting(&mut self, _: &Collective, _host: usize, _entered_ns: i64, _returned_ns: i64) {}
}

impl Sink for Bounds {
    fn meeting(&mut self, collective: &Collective, host: usize, entered_ns: i64, returned_ns: i64) {
        self.add_meeting(collective.comm, collective.instance, host, entered_ns, returned_ns);
    }
}

/// One file of a table, made at its first row. It keeps its first error for [`Self::finish`].
pub struct Part<'a, R> {
    dir: &'a Path,
    number: usize,
    writer: Option<Result<TableWriter<R>, TraceError>>,
}

impl<'a, R: Row> Part<'a, R> {
    pub fn new(dir: &'a Path, number: usize) -> Self {
        // Part 0 always exists, so that even an empty table has a schema.
        Self { dir, number, writer: (number == 0).then(|| TableWriter::create(dir, 0)) }
    }

    #[inline(always)]
    pub fn push(&mut self, row: R) {
        self.push_with(|| row);
    }

    #[inline(always)]
    pub fn push_with(&mut self, row: impl FnOnce() -> R) {
        if self.writer.is_none() {
            self.create();
        }
        if let Some(Ok(writer)) = &mut self.writer
            && let Err(cause) = writer.push_with(row)
        {
            self.writer = Some(Err(cause));
        }
    }

    #[cold]
    fn create(&mut self) {
        self.writer = Some(TableWriter::create(self.dir, self.number));
    }

    /// Adds its number of rows to `rows`.
    pub fn finish(self, rows: &mut BTreeMap<String, u64>) -> Result<(), TraceError> {
        *rows.entry(R::TABLE.to_owned()).or_default() +=
            self.writer.map_or(Ok(0), |writer| writer?.finish())?;
        Ok(())
    }
}

pub struct Tables<'a> {
    calls: Part<'a, Call>,
    collectives: Part<'a, Collective>,
    regions: Part<'a, Region>,
    states: Part<'a, State>,
    partners: Part<'a, Partner>,
    pending: Part<'a, Pending>,
    totals: Part<'a, Total>,
}

impl<'a> Tables<'a> {
    pub fn new(dir: &'a Path, part: usize) -> Self {
        Self {
            calls: Part::new(dir, part),
            collectives: Part::new(dir, part),
            regions: Part::new(dir, part),
            states: Part::new(dir, part),
            partners: Part::new(dir, part),
            pending: Part::new(dir, part),
            totals: Part::new(dir, part),
        }
    }

    pub fn finish(self, rows: &mut BTreeMap<String, u64>) -> Result<(), TraceError> {
        self.calls.finish(rows)?;
        self.collectives.finish(rows)?;
        self.regions.finish(rows)?;
        self.states.finish(rows)?;
        self.pending.finish(rows)?;
        self.totals.finish(rows)?;
        self.partners.finish(rows)
    }
}

impl Sink for Tables<'_> {
    #[inline(always)]
    fn call(&mut self, row: impl FnOnce() -> Call) {
        self.calls.push_with(row);
    }

    fn collective(&mut self, row: Collective) {
        self.collectives.push(row);
    }

    fn region(&mut self, row: Region) {
        self.regions.push(row);
    }

    fn state(&mut self, row: State) {
        self.states.push(row);
    }

    fn partner(&mut self, row: Partner) {
        self.partners.push(row);
    }

    fn pending(&mut self, row: Pending) {
        self.pending.push(row);
    }

    fn total(&mut self, row: Total) {
        self.totals.push(row);
    }
}
