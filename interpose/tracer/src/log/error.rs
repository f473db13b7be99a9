//! Why a recording ends before the program does.

use std::any::Any;
use std::path::PathBuf;
use std::{fmt, io};

#[derive(Debug)]
pub enum LogError {
    Write(PathBuf, io::Error),
    LimitReached,
    /// Not even totals fit.
    ShareUsedUp,
    Bug(String),
}

impl LogError {
    #[cold]
    pub fn from_panic(panic: Box<dyn Any + Send>) -> Self {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(panic.downcast_ref::<&str>().copied());
        Self::Bug(text.unwrap_or_default().to_owned())
    }
}

impl fmt::Display for LogError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Write(dir, cause) => write!(out, "cannot write to {}: {cause}", dir.display()),
            Self::LimitReached => write!(out, "the size limit was reached"),
            Self::ShareUsedUp => {
                write!(out, "the log would take more than its share of the free disk space")
            }
            Self::Bug(text) => write!(out, "an internal error ({text})"),
        }
    }
}

impl std::error::Error for LogError {}
