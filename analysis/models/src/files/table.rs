//! The rows of one test on one number of ranks, as a file has them.

use indexmap::IndexMap;
use serde::Serialize;

use super::error::Problem;
use crate::{Measurements, Test};

const MOST_TABLES: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Osu,
    Imb,
    Netpipe,
    Nccl,
    Csv,
    Json,
}

/// What 1 in a column stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unit {
    Seconds(f64),
    BytesPerSecond(f64),
}

impl Unit {
    pub fn row(self, bytes: Option<u64>, value: f64) -> Row {
        match self {
            Self::Seconds(unit) => Row { bytes, seconds: Some(value * unit), bytes_per_s: None },
            Self::BytesPerSecond(unit) => {
                Row { bytes, seconds: None, bytes_per_s: Some(value * unit) }
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Row {
    /// `None` for a barrier.
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_per_s: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Table {
    pub format: Format,
    pub line: usize,
    /// As the file has it.
    pub title: String,
    pub test: Test,
    pub ranks: Option<u32>,
    /// The one that was read.
    pub column: String,
    /// Rows that hold a message, or nothing, where the value should be.
    pub failed_rows: usize,
    pub rows: Vec<Row>,
    /// What a reader should know of the columns.
    #[serde(skip)]
    pub(super) remarks: Vec<String>,
}

impl Table {
    pub(super) fn add_to(&self, measurements: &mut Measurements, file: &str) {
        measurements.count_input(&self.test, self.ranks, false);
        let series = measurements.series(&self.test);
        let mut unusable = self.failed_rows;
        for row in &self.rows {
            let bytes = row.bytes.unwrap_or(0);
            let time_s =
                row.seconds.unwrap_or_else(|| bytes as f64 / row.bytes_per_s.unwrap_or(0.0));
            unusable += usize::from(!series.add_on(self.ranks, bytes, time_s) && bytes > 0);
        }
        if unusable > 0 {
            let (line, rows) = (self.line, if unusable == 1 { "row has" } else { "rows have" });
            let note =
                format!("{file}: in the table at line {line}, {unusable} {rows} no time to use.");
            measurements.note(&self.test, note);
        }
        self.remarks.iter().for_each(|remark| measurements.note(&self.test, remark.clone()));
    }
}

/// A table's line, title and ranks.
type Key = (usize, String, Option<u32>);

/// Collects tables whose rows may be mixed.
#[derive(Default)]
pub(super) struct Tables(IndexMap<Key, Table>);

impl Tables {
    pub fn of(&mut self, key: Key, format: Format, column: &str) -> Result<&mut Table, Problem> {
        if self.0.len() == MOST_TABLES && !self.0.contains_key(&key) {
            return Err(Problem::TooManyTables(MOST_TABLES));
        }
        Ok(self.0.entry(key).or_insert_with_key(|(line, title, ranks)| Table {
            format,
            line: *line,
            title: title.clone(),
            test: Test::new(if format == Format::Netpipe { "pingpong" } else { title }),
            ranks: *ranks,
            column: column.to_owned(),
            failed_rows: 0,
            rows: Vec::new(),
            remarks: Vec::new(),
        }))
    }

    pub fn finish(self) -> Vec<Table> {
        self.0.into_values().collect()
    }
}
