//! Measurements from files: tables, CSV and the workloads' JSON.

mod error;
mod header;
mod numbers;
mod table;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use self::error::FileError;
use self::error::Problem;
use crate::{At, CacheLevel, Fit, Samples};

const MAX_FILE_BYTES: u64 = 256 << 20;

/// Rows that one model can describe.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Series {
    pub test: Option<String>,
    pub ranks: Option<u32>,
}

impl std::fmt::Display for Series {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.test.as_deref().unwrap_or("the measurements"))?;
        self.ranks.map_or(Ok(()), |ranks| write!(out, " on {ranks} ranks"))
    }
}

#[derive(Debug, Deserialize)]
struct Row {
    #[serde(flatten)]
    series: Series,
    bytes: u64,
    time_s: f64,
}

#[derive(Deserialize)]
struct Contents {
    #[serde(default)]
    caches: Vec<CacheLevel>,
    measurements: Vec<Row>,
}

/// The result of `rankscope fit` on files; it serialises to that command's JSON.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FileFit {
    #[serde(flatten)]
    pub fit: Fit,
    pub series: Series,
    /// What else the files hold.
    pub other_tests: Vec<String>,
    pub other_ranks: Vec<u32>,
}

/// Fits the named test, or else the first; on the ranks in `at`, or else the most.
pub fn fit_files(
    paths: &[PathBuf],
    test: Option<&str>,
    at: Option<At>,
) -> Result<FileFit, FileError> {
    let (mut rows, mut caches) = (Vec::new(), None);
    for path in paths {
        let contents = read(path).map_err(|problem| FileError::new(&[path], problem))?;
        caches
            .get_or_insert_with(|| contents.caches.clone())
            .retain(|c| contents.caches.contains(c));
        rows.extend(contents.measurements);
    }
    fit_rows(rows, &caches.unwrap_or_default(), test, at)
        .map_err(|problem| FileError::new(paths, problem))
}

fn fit_rows(
    mut rows: Vec<Row>,
    caches: &[CacheLevel],
    wanted: Option<&str>,
    at: Option<At>,
) -> Result<FileFit, Problem> {
    // Beside named tests, the rows of a file without names must not vanish unseen.
    if rows.iter().any(|row| row.series.test.is_some()) {
        rows.iter_mut().for_each(|row| _ = row.series.test.get_or_insert_with(|| "unnamed".into()));
    }
    let mut tests = distinct(rows.iter().filter_map(|row| row.series.test.clone()));
    let test = match wanted {
        None => rows.first().and_then(|row| row.series.test.clone()),
        Some(name) => match tests.iter().find(|test| test.eq_ignore_ascii_case(name)) {
            None => return Err(Problem::NoSuchTest { name: name.to_owned(), tests }),
            found => found.cloned(),
        },
    };
    rows.retain(|row| row.series.test == test);
    let mut counts = distinct(rows.iter().filter_map(|row| row.series.ranks));
    counts.sort_unstable();
    let ranks = match at.and_then(|at| at.ranks) {
        Some(ranks) if counts.contains(&ranks) => Some(ranks),
        Some(ranks) if !counts.is_empty() => return Err(Problem::NoSuchRanks { ranks, counts }),
        _ => counts.last().copied(),
    };
    let mut samples = Samples::default();
    for row in rows.iter().filter(|row| row.series.ranks == ranks) {
        if !samples.add(row.bytes, row.time_s) {
            return Err(Problem::ImpossibleTime { bytes: row.bytes });
        }
    }
    tests.retain(|other| Some(other) != test.as_ref());
    counts.retain(|&other| Some(other) != ranks);
    let fit = crate::fit(&samples, caches, at)?;
    Ok(FileFit { fit, series: Series { test, ranks }, other_tests: tests, other_ranks: counts })
}

fn distinct<T: Clone + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::HashSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn read(path: &Path) -> Result<Contents, Problem> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Problem::TooLarge(MAX_FILE_BYTES >> 20));
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if text.trim_start().starts_with('{') {
        return Ok(serde_json::from_str(&text)?);
    }
    Ok(Contents { caches: Vec::new(), measurements: table::rows(&text)? })
}
