//! Rows of cells under a header. Titles above it, comments and empty rows are passed over.

use super::header::{Header, split};
use super::{Problem, Row, Series, numbers};

const LONGEST_LINE: usize = 1 << 16;
const LONGEST_QUOTE: usize = 40;

struct Line {
    number: usize,
    header: Header,
    cells: Vec<String>,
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

    fn row(&self, decimal: char) -> Result<Row, Problem> {
        let Header { cells, bytes, time, seconds_per_unit, test, ranks, .. } = self.header;
        if self.cells.len() > cells {
            let found = self.cells.len();
            return Err(Problem::CellCount { line: self.number, found, expected: cells });
        }
        let whole = |cell: &str| numbers::parse_whole(cell, decimal);
        let positive = |cell: &str| numbers::parse(cell, decimal).filter(|&time| time > 0.0);
        let count = |at| self.read(at, "a number of ranks", |cell| whole(cell)?.try_into().ok());
        Ok(Row {
            bytes: self.read(bytes, "a whole number of bytes", whole)?,
            time_s: self.read(time, "a time above zero", positive)? * seconds_per_unit,
            series: Series {
                test: test.map(|at| self.cell(at).to_owned()),
                ranks: ranks.map(count).transpose()?,
            },
        })
    }
}

pub fn rows(text: &str) -> Result<Vec<Row>, Problem> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let decimal = decimal_mark(&text)?;
    let rows: Vec<_> = lines(&text).map(|line| line.row(decimal)).collect::<Result<_, _>>()?;
    match rows.is_empty() && !text.lines().any(|line| header_in(line).is_some()) {
        true => Err(Problem::NoHeader),
        false => Ok(rows),
    }
}

fn header_in(line: &str) -> Option<Header> {
    Header::parse(Some(line).filter(|line| line.len() < LONGEST_LINE)?)
}

/// Each header holds until the next, as when several outputs are joined.
fn lines(text: &str) -> impl Iterator<Item = Line> {
    let mut current = None;
    text.lines().zip(1..).filter_map(move |(line, number)| {
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
        if let Some(header) = header_in(line) {
            current = Some(header);
            return None;
        }
        let header = current.filter(|_| !line.trim_start().starts_with('#'))?;
        let cells = split(line, header.separator);
        (!cells.is_empty()).then_some(Line { number, header, cells })
    })
}

fn decimal_mark(text: &str) -> Result<char, Problem> {
    let proof = |line: Line| {
        let Header { time, bytes, .. } = line.header;
        numbers::decimal_mark(line.cell(time)).or(numbers::decimal_mark(line.cell(bytes)))
    };
    if let Some(mark) = lines(text).find_map(proof) {
        return Ok(mark);
    }
    // Where a comma is the decimal mark, spreadsheets separate cells by something else.
    let doubtful = lines(text).find(|line| {
        let time = line.cell(line.header.time);
        time.contains(',') || (time.contains('.') && line.header.separator == b';')
    });
    doubtful.map_or(Ok('.'), |line| {
        Err(Problem::Ambiguous { line: line.number, cell: line.cell(line.header.time).to_owned() })
    })
}
