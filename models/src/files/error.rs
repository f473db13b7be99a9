use std::io;
use std::path::Path;

use crate::Unsupported;

/// Names the files, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{files}: {problem}")]
pub struct FileError {
    files: String,
    problem: Problem,
}

impl FileError {
    pub(super) fn new(paths: &[impl AsRef<Path>], problem: Problem) -> Self {
        let names: Vec<_> = paths.iter().map(|path| path.as_ref().display().to_string()).collect();
        Self { files: names.join(", "), problem }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}\nfix: name a trace folder, or a file that you may read")]
    Read(#[from] io::Error),
    #[error("the file is larger than {0} MiB\nfix: keep fewer rows for each size")]
    TooLarge(u64),
    #[error("{0}\nfix: give the whole output of a workload's --json, and nothing else")]
    Json(#[from] serde_json::Error),
    #[error(
        "no line names a column of sizes and one of times with their unit\n\
         fix: start the table with a header such as `bytes,seconds` or `bytes,time_us`"
    )]
    NoHeader,
    #[error("line {line}: `{cell}` is not {expected}\nfix: correct that row, or remove it")]
    BadCell { line: usize, cell: String, expected: &'static str },
    #[error(
        "line {line} has {found} cells, and the header {expected}\n\
         fix: put numbers that hold the separator in quotes, or save with another separator"
    )]
    CellCount { line: usize, found: usize, expected: usize },
    #[error(
        "line {line}: `{cell}` may have a decimal mark or a thousands separator\n\
         fix: write the times without thousands separators, and one with more decimals"
    )]
    Ambiguous { line: usize, cell: String },
    #[error("the time for {bytes} bytes is not above zero\nfix: correct that row, or remove it")]
    ImpossibleTime { bytes: u64 },
    #[error("there is no test `{name}`, but only {tests:?}\nfix: name one of those, or none")]
    NoSuchTest { name: String, tests: Vec<String> },
    #[error(
        "nothing was measured on {ranks} ranks, but only on {counts:?}\n\
         fix: give one of those numbers to --at, or measure on {ranks} ranks"
    )]
    NoSuchRanks { ranks: u32, counts: Vec<u32> },
    #[error("{0}\nfix: {advice}", advice = .0.advice())]
    Unsupported(#[from] Unsupported),
}
