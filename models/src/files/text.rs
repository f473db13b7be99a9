//! The tables in a text, from the cells of their rows.

use rankscope_rawlog::settings::parse_bytes;

use super::benchmark::{Columns, netpipe_seconds};
use super::header::Header;
use super::scanner::{Layout, Line, Scanner};
use super::table::{Format, Table, Tables};
use super::{Problem, numbers};
use crate::Samples;

const LONGEST_QUOTE: usize = 40;
const MISSING: [&str; 8] = ["", "-", "–", "na", "n/a", "#n/a", "nan", "null"];
const FOOTERS: [&str; 6] = ["total", "sum", "mean", "average", "avg", "median"];

pub fn tables(text: &str) -> Result<Vec<Table>, Problem> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let decimal = decimal_mark(&text)?;
    let (mut scanner, mut tables, mut width) = (Scanner::default(), Tables::default(), 0);
    for line in lines(&text, &mut scanner) {
        match &line.heading.layout {
            Layout::Named(header) => line.add_named(header, decimal, &mut tables)?,
            Layout::Benchmark(columns) => {
                line.add_logged(columns, decimal, &mut tables, &mut width)?
            }
        }
    }
    match (tables.finish(), scanner.found_header) {
        (tables, _) if !tables.is_empty() => Ok(tables),
        (_, true) => Err(Problem::NoRows),
        (_, false) => Err(Problem::NoHeader),
    }
}

fn lines(text: &str, scanner: &mut Scanner) -> impl Iterator<Item = Line> {
    text.lines().zip(1..).filter_map(|(line, number)| scanner.read(number, line))
}

fn decimal_mark(text: &str) -> Result<char, Problem> {
    let mut doubtful = None;
    for line in lines(text, &mut Scanner::default()) {
        let (size, time, has_semicolons) = match &line.heading.layout {
            Layout::Named(header) => (Some(header.bytes.0), header.time, header.separator == b';'),
            Layout::Benchmark(columns) => (columns.bytes, columns.value, false),
        };
        let (size, time) = (size.map_or("", |at| line.cell(at)), line.cell(time));
        let proof =
            |cell| numbers::decimal_mark(cell).filter(|&mark| numbers::parse(cell, mark).is_some());
        if let Some(mark) = proof(time).or(proof(size)) {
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
        let is_remark =
            !has_number(size_at) && !has_number(header.time) && self.cells.len() < header.cells;
        if is_remark
            || is_among(&FOOTERS, 0)
            || self.cells.iter().all(|it| it.chars().all(|c| "-:=".contains(c)))
        {
            return Ok(());
        }
        if let Some(rival) = &header.rival {
            return Err(Problem::TwoTimes {
                line: self.heading.line,
                names: [header.time_name.clone(), rival.clone()],
            });
        }
        if self.cells.len() > header.cells {
            let (found, expected) = (self.cells.len(), header.cells);
            return Err(Problem::CellCount { line: self.number, found, expected });
        }
        let size = |cell: &str| match bytes_per_unit {
            1.0 => numbers::parse_whole(cell, decimal).or_else(|| parse_bytes(cell).ok()),
            _ => numbers::parse(cell, decimal)
                .filter(|&it| it >= 0.0)
                .map(|it| (it * bytes_per_unit).round() as u64),
        };
        let bytes = self.read(size_at, "a whole number of bytes", size)?;
        let count =
            |cell: &str| numbers::parse_whole(cell, decimal)?.try_into().ok().filter(|&it| it > 0);
        let ranks = header.ranks.map(|at| self.read(at, "a number of ranks", count)).transpose()?;
        let title = header.test.map_or("", |at| self.cell(at)).to_owned();
        let key = (self.heading.line, title, ranks.or(self.heading.ranks));
        let table = tables.of(key, Format::Csv, &header.time_name)?;
        if is_among(&MISSING, header.time) {
            table.failed_rows += 1;
            return Ok(());
        }
        let row = |cell: &str| {
            let row = header.unit.row(Some(bytes), numbers::parse(cell, decimal)?);
            Samples::PLAUSIBLE_S.contains(&row.seconds?).then_some(row)
        };
        table.push(self.read(header.time, "a time above zero and below 11 days", row)?);
        Ok(())
    }

    /// `width` is the number of cells in the table's first row.
    fn add_logged(
        &self,
        columns: &Columns,
        decimal: char,
        tables: &mut Tables,
        width: &mut usize,
    ) -> Result<(), Problem> {
        let bytes = match columns.bytes.map(|at| numbers::parse_whole(self.cell(at), decimal)) {
            Some(None) => return Ok(()),
            bytes => bytes.flatten(),
        };
        let key = (self.heading.line, self.heading.title.clone(), self.heading.ranks);
        let table = tables.of(key, columns.format, &columns.name)?;
        let value = match columns.format {
            Format::Netpipe => netpipe_seconds(&self.cells, decimal),
            _ => numbers::parse(self.cell(columns.value), decimal),
        };
        let value =
            value.filter(|&it| it >= 0.0 && (table.rows.is_empty() || self.cells.len() == *width));
        let goes_on = table.rows.last().is_none_or(|last| bytes > last.bytes);
        match value {
            Some(value) if goes_on || !self.follows_text || columns.format == Format::Netpipe => {
                *width = self.cells.len();
                table.push(columns.unit.row(bytes, value));
            }
            None if goes_on && !self.follows_text => table.failed_rows += 1,
            _ => {}
        }
        Ok(())
    }
}
