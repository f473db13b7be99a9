//! Each table as a CSV file.

use std::path::Path;

use rankscope_trace::rows::{
    Call, Collective, Members, Message, Object, Partner, Pending, Region, SiteFrame, State, Total,
};
use rankscope_trace::{Cell, Rank, Row, Trace, TraceError};

use crate::{Cut, Exported};

pub fn export(trace: &Trace, cut: &Cut, dir: &Path) -> Result<Exported, TraceError> {
    // By rank: the first and the last call in the cut.
    let (mut kept, writer) = (vec![None::<(u64, u64)>; cut.ranks.len()], Writer { trace, dir });
    let calls = writer.table(|it: &Call| {
        let is_in = cut.has_call(it);
        if is_in {
            kept[it.rank.index()].get_or_insert((it.call, it.call)).1 = it.call;
        }
        is_in
    })?;
    let has_call = |rank: Rank, call| {
        cut.has(rank) && kept[rank.index()].is_some_and(|it| (it.0..=it.1).contains(&call))
    };
    let messages = writer.table(|it| cut.has_message(it as &Message))?;
    writer.table(|it: &Collective| has_call(it.rank, it.call))?;
    writer.table(|it: &Region| {
        cut.has(it.rank)
            && cut.touches(it.start_ns, it.duration_ns.map(|ns| it.start_ns.saturating_add(ns)))
    })?;
    writer.table(|it: &State| cut.has(it.rank) && cut.touches(it.time_ns, Some(it.time_ns)))?;
    writer.table(|it: &Partner| cut.has(it.rank))?;
    writer.table(|it: &Pending| cut.has(it.rank))?;
    writer.table(|it: &Total| cut.has(it.rank))?;
    writer.table(|_: &SiteFrame| true)?;
    writer.table(|_: &Members| true)?;
    writer.table(|_: &Object| true)?;
    Ok(Exported { calls, messages, ..Exported::default() })
}

struct Writer<'a> {
    trace: &'a Trace,
    dir: &'a Path,
}

impl Writer<'_> {
    /// Returns the number of rows.
    fn table<R: Row>(&self, mut is_wanted: impl FnMut(&R) -> bool) -> Result<u64, TraceError> {
        let path = self.dir.join(R::TABLE).with_extension("csv");
        let failed = |cause: csv::Error| TraceError::write(&path, cause.into());
        let (mut file, table) =
            (csv::Writer::from_path(&path).map_err(failed)?, self.trace.table::<R>()?);
        let (mut record, mut rows) = (csv::ByteRecord::new(), 0);
        file.write_record(R::COLUMNS).map_err(failed)?;
        for chunk in table.chunks() {
            for row in table.read_chunk(chunk, None)?.iter().filter(|row| is_wanted(row)) {
                record.clear();
                row.for_each_cell(|cell| push(&mut record, cell));
                file.write_byte_record(&record).map_err(failed)?;
                rows += 1;
            }
        }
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
