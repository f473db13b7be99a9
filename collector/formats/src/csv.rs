//! Each table as a CSV file.

use std::path::Path;

use rankscope_trace::rows::{
    Call, Collective, CpuWait, Io, Message, Region, Sample, State, for_each_table,
};
use rankscope_trace::{Cell, Row, TableVisitor, Trace, TraceError};

use crate::{Cut, Exported};

pub fn export(trace: &Trace, cut: &Cut, dir: &Path) -> Result<Exported, TraceError> {
    let mut writer = Writer { trace, cut, dir, written: Vec::new() };
    // By rank: the first and the last call in the cut.
    let mut kept = vec![None::<(u64, u64)>; cut.ranks.len()];
    let calls = writer.table(|call: &Call| {
        let is_in = cut.has_call(call);
        if is_in {
            kept[call.rank.index()].get_or_insert((call.call, call.call)).1 = call.call;
        }
        is_in
    })?;
    let messages = writer.table(|message: &Message| cut.has_message(message.into()))?;
    writer.table(|part: &Collective| {
        kept[part.rank.index()].is_some_and(|(first, last)| (first..=last).contains(&part.call))
    })?;
    writer.table(|region: &Region| cut.touches(region.start_ns, region.end_ns()))?;
    writer.table(|state: &State| cut.touches(state.time_ns, Some(state.time_ns)))?;
    writer.table(|wait: &CpuWait| {
        cut.touches(wait.start_ns, Some(wait.start_ns.saturating_add(wait.duration_ns)))
    })?;
    writer.table(|io: &Io| cut.has_io(io))?;
    let mut samples = 0_u64;
    writer.table(|sample: &Sample| {
        let is_in = cut.of_sample(trace.meta(), sample).is_some();
        samples = samples.saturating_add(if is_in { sample.count } else { 0 });
        is_in
    })?;
    for_each_table(&mut writer)?;
    Ok(Exported { calls, messages, samples, ..Exported::default() })
}

struct Writer<'a> {
    trace: &'a Trace,
    cut: &'a Cut,
    dir: &'a Path,
    written: Vec<&'static str>,
}

/// The tables without times.
impl TableVisitor for Writer<'_> {
    fn visit<R: Row>(&mut self) -> Result<(), TraceError> {
        if self.written.contains(&R::TABLE) { Ok(()) } else { self.table(|_: &R| true).map(drop) }
    }
}

impl Writer<'_> {
    /// Writes the wanted rows of the cut's ranks, and returns their number.
    fn table<R: Row>(&mut self, mut is_wanted: impl FnMut(&R) -> bool) -> Result<u64, TraceError> {
        self.written.push(R::TABLE);
        let path = self.dir.join(R::TABLE).with_extension("csv");
        let failed = |cause: csv::Error| TraceError::write(&path, cause.into());
        let mut file = csv::Writer::from_path(&path).map_err(failed)?;
        let mut record = csv::ByteRecord::new();
        let mut rows = 0;
        file.write_record(R::COLUMNS).map_err(failed)?;
        self.trace.table()?.try_for_each(|row: &R| {
            if row.rank().is_some_and(|rank| !self.cut.has(rank)) || !is_wanted(row) {
                return Ok(());
            }
            rows += 1;
            record.clear();
            row.for_each_cell(|cell| push(&mut record, cell));
            file.write_byte_record(&record).map_err(failed)
        })?;
        file.flush().map_err(|cause| TraceError::write(&path, cause))?;
        Ok(rows)
    }
}

fn push(record: &mut csv::ByteRecord, cell: Option<Cell>) {
    match cell {
        None => record.push_field(b""),
        Some(Cell::Integer(number)) => {
            record.push_field(itoa::Buffer::new().format(number).as_bytes())
        }
        Some(Cell::Flag(flag)) => record.push_field(if flag { b"true" } else { b"false" }),
        // A spreadsheet would take it for a formula.
        Some(Cell::Text(text)) if text.starts_with(['=', '+', '-', '@', '\t', '\r']) => {
            record.push_field(format!("'{text}").as_bytes())
        }
        Some(Cell::Text(text)) => record.push_field(text.as_bytes()),
    }
}
