use std::io;
use std::path::{Path, PathBuf};

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum OutputError {
    #[error("{path}: {cause}\nfix: {fix}")]
    Refused { path: PathBuf, cause: String, fix: &'static str },
    #[error(
        "{path}: cannot write: {cause}\n\
         fix: check that the folder exists, that you may write there, and the free space"
    )]
    Unwritable { path: PathBuf, cause: io::Error },
}

impl OutputError {
    pub fn refused(path: &Path, cause: impl ToString, fix: &'static str) -> Self {
        Self::Refused { path: path.to_owned(), cause: cause.to_string(), fix }
    }

    /// For `map_err`.
    pub fn unwritable(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Unwritable { path: path.to_owned(), cause }
    }
}
