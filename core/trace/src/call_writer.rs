//! Writes the calls of a loop by column. Such calls differ only in their numbers and times, so the
//! rest of a row is taken apart once, and then repeated.

use std::collections::BTreeMap;
use std::path::Path;

use crate::column_writer::ColumnWriter;
use crate::rows::{Call, calls};
use crate::writer::{BATCH_ROWS, CHUNK_ROWS};
use crate::{Row, Stored, TableWriter, TraceError};

/// What a call has to itself.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub call: u64,
    pub start_ns: i64,
    pub duration_ns: Option<i64>,
}

/// Stands for the rest of a row. The default stands for none yet.
#[derive(Clone, Copy, Default)]
pub struct Pattern {
    /// It holds only there.
    chunk: u32,
    number: u16,
}

pub struct CallWriter {
    /// Holds a row for each pattern.
    patterns: TableWriter<Call>,
    count: usize,
    /// Counts from 1.
    chunk: u32,
    /// Each row's pattern.
    picks: Vec<u16>,
    timings: Box<[Timing; BATCH_ROWS]>,
    /// For those, with their places in the table.
    columns: [(usize, ColumnWriter); 3],
    failure: Option<TraceError>,
}

impl CallWriter {
    pub fn create(trace_dir: &Path, part: usize) -> Result<Self, TraceError> {
        let patterns = TableWriter::create(trace_dir, part)?;
        let names = [calls::call::NAME, calls::start_ns::NAME, calls::duration_ns::NAME];
        let columns = names.map(|name| patterns.empty_column(name));
        let (timings, picks) = (Box::new([Timing::default(); _]), Vec::new());
        Ok(Self { patterns, count: 0, chunk: 1, picks, timings, columns, failure: None })
    }

    /// `row` gives the rest, if `pattern` cannot. Then `pattern` stands for that.
    #[inline(always)]
    pub fn push(&mut self, timing: Timing, pattern: &mut Pattern, row: impl FnOnce() -> Call) {
        if pattern.chunk != self.chunk {
            *pattern = Pattern { chunk: self.chunk, number: self.count as u16 };
            self.count += 1;
            self.patterns.collect(row);
        }
        self.timings[self.picks.len() % BATCH_ROWS] = timing;
        self.picks.push(pattern.number);
        if self.picks.len().is_multiple_of(BATCH_ROWS) {
            self.add_timings(BATCH_ROWS);
            if self.picks.len() as u64 == CHUNK_ROWS {
                self.write_chunk();
            }
        }
    }

    /// Adds its number of rows to `rows`.
    pub fn finish(mut self, rows: &mut BTreeMap<String, u64>) -> Result<(), TraceError> {
        if !self.picks.is_empty() {
            self.add_timings(self.picks.len() % BATCH_ROWS);
            self.write_chunk();
        }
        let written = self.failure.map_or_else(|| self.patterns.finish(), Err)?;
        *rows.entry(Call::TABLE.to_owned()).or_default() += written;
        Ok(())
    }

    #[inline(never)]
    fn add_timings(&mut self, count: usize) {
        let ([(_, calls), (_, starts), (_, durations)], timings) =
            (&mut self.columns, &self.timings[..count]);
        calls.add(timings, |timing| timing.call);
        starts.add(timings, |timing| timing.start_ns);
        durations.add(timings, |timing| timing.duration_ns);
    }

    #[cold]
    fn write_chunk(&mut self) {
        let written =
            self.patterns.write_chunk_with(self.picks.len(), |place, column| {
                match self.columns.iter_mut().find(|(own, _)| *own == place) {
                    Some((_, own)) => {
                        column.clear();
                        std::mem::swap(column, own);
                    }
                    None => column.repeat(&self.picks),
                }
            });
        self.failure = self.failure.take().or(written.err());
        (self.count, self.chunk) = (0, self.chunk + 1);
        self.picks.clear();
    }
}
