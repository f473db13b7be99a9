//! The tables in a text, from the cells of their rows.

use rankscope_text::parse_bytes;

use super::benchmark::{Columns, netpipe_seconds};
use super::cells::uncoloured;
use super::error::Problem;
use super::header::Header;
use super::numbers;
use super::scanner::{Layout, Line, Scanner};
use super::table::{Format, Table, Tables};
use super::units::unit_in;
use crate::Series;

const LONGEST_QUOTE: usize = 40;
const MISSING: [&str; 8] = ["", "-", "–", "na", "n/a", "#n/a", "nan", "null"];
const FOOTERS: [&str; 6] = ["total", "sum", "mean", "average", "avg", "median"];

/// What the user settles where a table is ambiguous.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// The name of the column of times.
    pub column: Option<String>,
    pub decimal: Option<char>,
}

pub fn tables(text: &str, reading: &Reading) -> Result<Vec<Table>, Problem> {
    let mut text = uncoloured(text).replace("\r\n", "\n").replace('\r', "\n");
    drop_cut_number(&mut text);
    let new_scanner = || Scanner::new(reading.column.clone());
    let decimal = reading.decimal.map_or_else(|| decimal_mark(&text, new_scanner()), Ok)?;
    let (mut scanner, mut tables, mut last_row) = (new_scanner(), Tables::default(), (0, 0));
    for line in lines(&text, &mut scanner) {
        match &line.heading.layout {
            Layout::Named(header) => line.add_named(header, decimal, &mut tables)?,
            Layout::Benchmark(columns) => {
                line.add_logged(columns, decimal, &mut tables, &mut last_row)?
            }
        }
    }
    match (tables.finish(), scanner.found_header) {
        (tables, _) if !tables.is_empty() => Ok(tables),
        (_, true) => Err(Problem::NoRows),
        (_, false) => Err(reading.column.clone().map_or(Problem::NoHeader, |column| {
            Problem::NoSuchColumn { column, others: scanner.other_columns }
        })),
    }
}

/// A job that is killed can leave half a row, which shows as a short line below lines of one length.
fn drop_cut_number(text: &mut String) {
    let mut lines = text.rsplit('\n');
    if let [Some(last), Some(before), Some(earlier)] = [lines.next(), lines.next(), lines.next()]
        && before.len() == earlier.len()
        && before.contains("  ")
        && last.len() < before.len()
        && let Some(gap) = last.rfind(' ')
    {
        text.truncate(text.len() - last.len() + gap);
    }
}

fn lines(text: &str, scanner: &mut Scanner) -> impl Iterator<Item = Line> {
    text.lines().zip(1..).filter_map(|(line, number)| scanner.read(number, line))
}

fn decimal_mark(text: &str, mut scanner: Scanner) -> Result<char, Problem> {
    let mut doubtful = None;
    for line in lines(text, &mut scanner) {
        let (size, time, has_semicolons) = match &line.heading.layout {
            Layout::Named(header) => (Some(header.bytes.0), header.time, header.separator == b';'),
            Layout::Benchmark(columns) => (columns.bytes, columns.value, false),
        };
        let (size, time) = (size.map_or("", |at| line.cell(at)), line.cell(time));
        let proof =
            |cell| numbers::decimal_mark(cell).filter(|&mark| numbers::parse(cell, mark).is_some());
        let by_custom = (has_semicolons && time.contains(',')).then_some(',');
        if let Some(mark) = proof(time).or(proof(size)).or(by_custom) {
            return Ok(mark);
        }
        // Where a comma is the decimal mark, spreadsheets separate cells by something else.
        let is_doubtful = time.contains(',') || (time.contains('.') && has_semicolons);
        if doubtful.is_none() && is_doubtful && numbers::parse(time, '.').is_some() {
            doubtful = Some(Problem::Ambiguous { line: line.number, cell: time.to_owned() });
        }
    }
    doubtful.map_or(Ok('.'), Err)
}

impl Line {
    fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    fn read<T>(
        &self,
        column: usize,
        expected: &'static str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Problem> {
        parse(self.cell(column)).ok_or_else(|| {
            let cell = self.cell(column).chars().take(LONGEST_QUOTE).collect();
            Problem::BadCell { line: self.number, cell, expected }
        })
    }

    fn add_named(
        &self,
        header: &Header,
        decimal: char,
        tables: &mut Tables,
    ) -> Result<(), Problem> {
        let (size_at, bytes_per_unit) = header.bytes;
        let is_among = |words: &[&str], at| {
            words.contains(&self.cell(at).to_lowercase().trim_end_matches(':'))
        };
        let has_number =
            |at| self.cell(at).starts_with(|c: char| c.is_numeric() || ".,+".contains(c));
        let is_remark = !has_number(size_at) && !has_number(header.time);
        // A rule of dashes is a remark too.
        if is_remark || is_among(&FOOTERS, 0) {
            return Ok(());
        }
        if let Some(name) = header.unknown_unit.clone() {
            return Err(Problem::UnknownUnit { line: self.heading.line, name });
        }
        if let Some(rival) = &header.rival {
            let names = [header.time_name.clone(), rival.clone()];
            return Err(Problem::TwoTimes { line: self.heading.line, names });
        }
        // Without separators, a missing cell would shift the others.
        let is_short =
            header.separator == b' ' && self.cells.len() < header.cells && self.cells.len() > 1;
        if self.cells.len() > header.cells || is_short {
            let (found, expected) = (self.cells.len(), header.cells);
            return Err(Problem::CellCount { line: self.number, found, expected });
        }
        let size = |cell: &str| match bytes_per_unit {
            1.0 => numbers::parse_whole(cell, decimal).or_else(|| parse_bytes(cell).ok()),
            _ => numbers::parse(cell, decimal)
                .and_then(|size| (size >= 0.0).then_some((size * bytes_per_unit).round() as u64)),
        };
        let bytes = self.read(size_at, "a whole number of bytes", size)?;
        let count = |cell: &str| {
            numbers::parse_whole(cell, decimal)?.try_into().ok().filter(|&ranks| ranks > 0)
        };
        let ranks = header.ranks.map(|at| self.read(at, "a number of ranks", count)).transpose()?;
        let title = header.test.map_or("", |at| self.cell(at)).to_owned();
        let key = (self.heading.line, title, ranks.or(self.heading.ranks));
        let table = tables.of(key, Format::Csv, &header.time_name)?;
        if table.rows.is_empty() {
            table.remarks.clone_from(&header.remarks);
        }
        if is_among(&MISSING, header.time) {
            table.failed_rows += 1;
            return Ok(());
        }
        let row = |cell: &str| {
            let number = cell.trim_end_matches(|c: char| c.is_alphabetic() || c == '\u{fffd}');
            let unit = &cell[number.len()..];
            (unit.is_empty() || unit_in(unit) == unit_in(&header.time_name)).then_some(())?;
            let row = header.unit.row(Some(bytes), numbers::parse(number.trim_end(), decimal)?);
            Series::PLAUSIBLE_S.contains(&row.seconds?).then_some(row)
        };
        table.rows.push(self.read(header.time, "a time above zero and below 11 days", row)?);
        Ok(())
    }

    /// `last_row` has the line and the number of cells of the row that was taken last.
    fn add_logged(
        &self,
        columns: &Columns,
        decimal: char,
        tables: &mut Tables,
        last_row: &mut (usize, usize),
    ) -> Result<(), Problem> {
        let bytes = match columns.bytes.map(|at| numbers::parse_whole(self.cell(at), decimal)) {
            Some(None) => return Ok(()),
            bytes => bytes.flatten(),
        };
        let key = (self.heading.line, self.heading.title.clone(), self.heading.ranks);
        let table = tables.of(key, columns.format, &columns.name)?;
        if table.rows.is_empty() {
            table.remarks = columns.remarks();
        }
        let value = match columns.format {
            Format::Netpipe => netpipe_seconds(&self.cells, decimal),
            _ => numbers::parse(self.cell(columns.value), decimal),
        };
        let is_whole = table.rows.is_empty() || self.cells.len() == last_row.1;
        let value = value.filter(|&value| value >= 0.0 && is_whole);
        let size_before = |rows| Some(table.rows.iter().rev().nth(rows)?.bytes?.max(1));
        let rises = table.rows.last().is_none_or(|last| bytes > last.bytes);
        // After other text, a row belongs to the table only if it takes a step like the last.
        let step = size_before(0)
            .zip(size_before(1))
            .map_or(u64::MAX, |(last, before)| last.div_ceil(before).max(2));
        let goes_on =
            rises && size_before(0).is_none_or(|last| bytes <= Some(last.saturating_mul(step)));
        let follows_text = self.last_text > last_row.0;
        match value {
            Some(value) if goes_on || !follows_text || columns.format == Format::Netpipe => {
                *last_row = (self.number, self.cells.len());
                table.rows.push(columns.unit.row(bytes, value));
            }
            _ if rises && (value.is_some() || !follows_text) => table.failed_rows += 1,
            _ => {}
        }
        Ok(())
    }
}
