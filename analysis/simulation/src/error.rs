use std::path::{Path, PathBuf};

use rankscope_trace::TraceError;

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error("{path}: {cause}\nfix: {fix}")]
    File { path: PathBuf, cause: String, fix: String },
}

impl SimulationError {
    pub(crate) fn file(path: &Path, cause: impl ToString, fix: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string(), fix: fix.to_string() }
    }
}
