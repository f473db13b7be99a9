use std::io;
use std::path::{Path, PathBuf};

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error(
        "{path}: trace format {found} is newer than this rankscope reads ({supported})\n\
         fix: upgrade rankscope, or open the trace with the one that recorded it"
    )]
    NewerFormat { path: PathBuf, found: u64, supported: u32 },
    #[error(
        "{path}: damaged: {cause}\n\
         fix: rebuild the tables from the raw logs with `rankscope merge --force`, or copy the trace again"
    )]
    Damaged { path: PathBuf, cause: String },
    #[error("{path}: cannot read: {cause}\nfix: check that it exists and that you may read it")]
    Read { path: PathBuf, cause: io::Error },
    #[error(
        "{path}: cannot write: {cause}\nfix: check the free space, the quota and the permissions there"
    )]
    Write { path: PathBuf, cause: io::Error },
    #[error(
        "{path}: cannot keep temporary files here: {cause}\n\
         fix: set TMPDIR to a folder with about 20 bytes free for each call"
    )]
    Scratch { path: PathBuf, cause: io::Error },
    #[error(
        "{path}: was recorded with --profile, which keeps totals and no single calls\n\
         fix: read it with `rankscope summary`, or record it again without that flag"
    )]
    ProfileOnly { path: PathBuf },
    #[error(
        "{path}: a rank that shares this work has given no sign of life for {seconds} s\n\
         fix: start it again, on every rank, and it will resume; or give --alone"
    )]
    Stalled { path: PathBuf, seconds: u64 },
    /// The error of another rank that shares the work.
    #[error("{0}")]
    Told(String),
    #[error(
        "{0}: a rank that shares this work has stopped early\nfix: see its error, or give --alone"
    )]
    Left(PathBuf),
}

impl TraceError {
    pub fn damaged(path: &Path, cause: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), cause: cause.to_string() }
    }

    pub(crate) fn unexpected_values(path: &Path, column: &str) -> Self {
        Self::damaged(path, format!("unexpected values in column `{column}`"))
    }

    pub fn read(path: &Path, cause: io::Error) -> Self {
        Self::Read { path: path.to_owned(), cause }
    }

    pub fn write(path: &Path, cause: io::Error) -> Self {
        Self::Write { path: path.to_owned(), cause }
    }
}
