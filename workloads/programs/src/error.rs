use std::io;

use rankscope_outputs::OutputError;

pub const BAD_USE: u8 = 2;
const FAILED: u8 = 1;

pub type Result<T, E = WorkloadError> = std::result::Result<T, E>;

pub fn bad_use(cause: impl Into<String>, fix: impl Into<String>) -> WorkloadError {
    WorkloadError::BadUse { cause: cause.into(), fix: fix.into() }
}

/// When one rank has an error, all have one, so none is left waiting. Only rank 0's is printed.
#[derive(Debug, thiserror::Error)]
pub enum WorkloadError {
    #[error("{cause}\nfix: {fix}")]
    BadUse { cause: String, fix: String },
    #[error(transparent)]
    Torus(#[from] rankscope_torus::Error),
    #[error(transparent)]
    Multisplit(#[from] rankscope_multisplit::Error),
    #[error(transparent)]
    File(#[from] OutputError),
    #[error(
        "the result is wrong: {0}\n\
         fix: check the MPI library and the network, or report this with the command line"
    )]
    WrongResult(String),
    #[error("cannot write the result: {0}\nfix: check where standard output leads")]
    Output(#[from] io::Error),
    #[error("another rank failed\nfix: check that all ranks get the same arguments")]
    Elsewhere { status: u8 },
}

impl WorkloadError {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::WrongResult(_) | Self::Output(_) => FAILED,
            Self::Elsewhere { status } => *status,
            _ => BAD_USE,
        }
    }
}
