use std::path::{Path, PathBuf};

use rankscope_outputs::OutputError;
use rankscope_trace::TraceError;

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum FormatError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error(
        "{path}: line {line}: {cause}\nfix: correct or delete that line, or copy the trace again"
    )]
    Line { path: PathBuf, line: u64, cause: String },
    #[error("{path}: {cause}\nfix: {fix}")]
    File { path: PathBuf, cause: String, fix: String },
}

impl FormatError {
    pub(crate) fn file(path: &Path, cause: impl ToString, fix: &str) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string(), fix: fix.to_owned() }
    }
}
