use std::path::{Path, PathBuf};

use rankscope_outputs::OutputError;
use rankscope_trace::TraceError;

/// Each message names the file, the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum SimulationError {
    #[error(transparent)]
    Trace(#[from] TraceError),
    #[error(transparent)]
    Output(#[from] OutputError),
    #[error("the cluster's size is not known\nfix: give --nodes")]
    NoClusterSize,
    #[error("--largest {largest}: the cluster has {nodes} nodes\nfix: give at most that")]
    JobsTooLarge { largest: u32, nodes: u32 },
    #[error("--quantum: the jobs could take over a billion turns\nfix: check their run times, or give at least {:.0}s", least_quantum_s.ceil())]
    TooManyTurns { least_quantum_s: f64 },
    #[error(
        "the traces have only {counts} ranks, and a law needs three numbers of ranks\nfix: record a run on another number, or give --machine and one trace"
    )]
    FewRankCounts { counts: String },
    #[error("{path}: {cause}\nfix: {fix}")]
    File { path: PathBuf, cause: String, fix: String },
}

impl SimulationError {
    pub(crate) fn file(path: &Path, cause: impl ToString, fix: impl ToString) -> Self {
        Self::File { path: path.to_owned(), cause: cause.to_string(), fix: fix.to_string() }
    }
}
