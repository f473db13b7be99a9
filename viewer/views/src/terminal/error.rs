//! Why the viewer cannot go on.

use std::io;
use std::path::PathBuf;

use rankscope_outputs::OutputError;
use rankscope_trace::TraceError;

/// Each message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum ViewError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(
        "{stream} is not a terminal, and the viewer needs one\n\
         fix: run it without a pipe or redirection (over ssh, with `ssh -t`), or use `rankscope summary`"
    )]
    NotATerminal { stream: &'static str },
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error("{path}: {cause}\nfix: name a file that the viewer's `v` key wrote")]
    NoView { path: PathBuf, cause: io::Error },
    #[error("cannot use the terminal: {0}\nfix: open the viewer again in a working terminal")]
    Terminal(io::Error),
}

// Not derived, since the cause is in the message already and must not be printed again.
impl From<io::Error> for ViewError {
    fn from(cause: io::Error) -> Self {
        Self::Terminal(cause)
    }
}
