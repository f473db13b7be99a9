//! Measurements from files: benchmarks' output, tables, CSV and the workloads' JSON.

mod benchmark;
mod cells;
mod error;
mod header;
mod numbers;
mod scanner;
mod table;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::error::FileError;
use self::error::Problem;
pub use self::table::{Format, Row, Table};
use self::table::{Tables, Unit};
use crate::{CacheLevel, Measurements, Samples};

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
    ranks: Option<std::num::NonZeroU32>,
    bytes: u64,
    time_s: f64,
}

/// What the user settles where a table of theirs is ambiguous.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// The name of the column of times.
    pub column: Option<String>,
    pub decimal: Option<char>,
}

pub fn read(path: &Path, reading: &Reading) -> Result<Contents, FileError> {
    let (tables, caches) =
        parse(path, reading).map_err(|problem| FileError::new(PathBuf::from(path), problem))?;
    Ok(Contents { file: path.display().to_string(), tables, caches })
}

fn parse(path: &Path, reading: &Reading) -> Result<(Vec<Table>, Vec<CacheLevel>), Problem> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    let is_too_large = |length: u64| length > MAX_FILE_BYTES;
    if is_too_large(file.metadata()?.len())
        || is_too_large(file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64)
    {
        return Err(Problem::TooLarge(MAX_FILE_BYTES >> 20));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if !text.trim_start().starts_with('{') {
        return Ok((text::tables(&text, reading)?, Vec::new()));
    }
    // A job's log may begin with a line of JSON.
    let workload: Workload = match serde_json::from_str(&text) {
        Ok(workload) => workload,
        Err(cause) => return Ok((text::tables(&text, reading).map_err(|_| cause)?, Vec::new())),
    };
    let mut tables = Tables::default();
    for Measurement { test, ranks, bytes, time_s } in workload.measurements {
        if !Samples::PLAUSIBLE_S.contains(&time_s) {
            return Err(Problem::ImpossibleTime { bytes });
        }
        let table = tables.of(
            (1, test.unwrap_or_default(), ranks.map(u32::from)),
            Format::Json,
            "time_s",
        )?;
        table.push(Unit::Seconds(1.0).row(Some(bytes), time_s));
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
