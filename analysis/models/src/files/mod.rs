//! Measurements from files: benchmarks' output, tables, CSV and the workloads' JSON.

mod benchmark;
mod cells;
mod error;
mod header;
mod numbers;
mod scanner;
mod table;
mod text;
mod units;

use std::fs::File;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::Path;

use rankscope_text::decode;
use serde::{Deserialize, Serialize};

pub use self::error::FileError;
use self::error::Problem;
pub use self::table::{Format, Row, Table};
use self::table::{Tables, Unit};
pub use self::text::Reading;
use crate::{CacheLevel, Measurements, Series};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Contents {
    pub file: String,
    pub tables: Vec<Table>,
    #[serde(skip)]
    caches: Vec<CacheLevel>,
}

#[derive(Deserialize)]
struct Workload {
    #[serde(default)]
    caches: Vec<CacheLevel>,
    measurements: Vec<Measurement>,
}

#[derive(Deserialize)]
struct Measurement {
    test: Option<String>,
    ranks: Option<NonZeroU32>,
    bytes: u64,
    time_s: f64,
}

pub fn read(path: &Path, reading: &Reading) -> Result<Contents, FileError> {
    let file = path.display().to_string();
    match parse(path, reading) {
        Ok((tables, caches)) => Ok(Contents { file, tables, caches }),
        Err(problem) => Err(FileError { file, problem }),
    }
}

fn parse(path: &Path, reading: &Reading) -> Result<(Vec<Table>, Vec<CacheLevel>), Problem> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let is_too_large = |length: u64| length > MAX_FILE_BYTES;
    if is_too_large(file.metadata()?.len())
        || is_too_large(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)
    {
        return Err(Problem::TooLarge(MAX_FILE_BYTES >> 20));
    }
    let text = decode(&bytes);
    if !text.trim_start().starts_with('{') {
        return Ok((text::tables(&text, reading)?, Vec::new()));
    }
    // A job's log may begin with a line of JSON.
    let workload: Workload = match serde_json::from_str(&text) {
        Ok(workload) => workload,
        Err(cause) => return Ok((text::tables(&text, reading).map_err(|_| cause)?, Vec::new())),
    };
    if let Some(column) = reading.column.clone().filter(|column| column != "time_s") {
        return Err(Problem::NoSuchColumn { column, others: ["time_s".to_owned()].into() });
    }
    let mut tables = Tables::default();
    for Measurement { test, ranks, bytes, time_s } in workload.measurements {
        if !Series::PLAUSIBLE_S.contains(&time_s) {
            return Err(Problem::ImpossibleTime { bytes });
        }
        let key = (1, test.unwrap_or_default(), ranks.map(u32::from));
        let row = Unit::Seconds(1.0).row(Some(bytes), time_s);
        tables.of(key, Format::Json, "time_s")?.rows.push(row);
    }
    Ok((tables.finish(), workload.caches))
}

impl Contents {
    pub fn add_to(&self, measurements: &mut Measurements) {
        if !self.caches.is_empty() {
            measurements.agree_on_caches(&self.caches);
        }
        self.tables.iter().for_each(|table| table.add_to(measurements, &self.file));
    }
}
