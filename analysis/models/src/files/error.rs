use std::io;

/// Names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct FileError {
    pub(super) file: String,
    pub(super) problem: Problem,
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
        "this is no output of OSU's benchmarks, Intel's, NetPIPE or nccl-tests, and no line names \
         a column of sizes and one of times with their unit\n\
         fix: name the sizes `bytes`, and put the unit in the name of the times: `seconds`, `time_us`"
    )]
    NoHeader,
    #[error(
        "no header has a column of sizes and a time named `{column}`\n\
         fix: give --column the whole name, with its unit{}",
        such_as(others)
    )]
    NoSuchColumn { column: String, others: Vec<String> },
    #[error(
        "line {line}: the unit of `{name:.60}` is not known\n\
         fix: give sizes in B, kB, KiB, MB, MiB, GB or GiB, and times in s, ms, us, ns or ps"
    )]
    UnknownUnit { line: usize, name: String },
    #[error("line {line}: `{cell}` is not {expected}\nfix: correct that row, or remove it")]
    BadCell { line: usize, cell: String, expected: &'static str },
    #[error(
        "line {line} has {found} cells, and the header {expected}\n\
         fix: give each name and each number one cell, with quotes around any that holds the separator"
    )]
    CellCount { line: usize, found: usize, expected: usize },
    #[error(
        "line {line}: `{cell}` may have a decimal mark or a thousands separator\n\
         fix: say which mark is the decimal one, with --decimal . or --decimal ,"
    )]
    Ambiguous { line: usize, cell: String },
    #[error("the time for {bytes} bytes is not above zero\nfix: correct that row, or remove it")]
    ImpossibleTime { bytes: u64 },
    #[error("a header has no rows below it\nfix: check that the benchmark ran to its end")]
    NoRows,
    #[error(
        "line {line}: both `{}` and `{}` may be the time\n\
         fix: name the one to fit with --column", names[0], names[1]
    )]
    TwoTimes { line: usize, names: [String; 2] },
    #[error("there are more than {0} tests and numbers of ranks\nfix: split the file")]
    TooManyTables(usize),
}

fn such_as(names: &[String]) -> String {
    names.first().map_or_else(String::new, |_| format!(", such as `{}`", names.join("` or `")))
}
