use std::error::Error;
use std::fmt;
use std::path::PathBuf;

use rankscope_models::Unsupported;
use rankscope_trace::TraceError;

use super::Usage;

const CALIBRATION: &str = "rankscope record -- mpirun -n 2 rankscope-workloads pingpong";

/// Each message names the traces, the cause and what to measure next.
#[derive(Debug)]
pub enum FitError {
    Trace(TraceError),
    Unsupported { dirs: Vec<PathBuf>, reason: Unsupported, messages: Box<Usage> },
}

impl From<TraceError> for FitError {
    fn from(error: TraceError) -> Self {
        Self::Trace(error)
    }
}

impl fmt::Display for FitError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (dirs, reason, messages) = match self {
            Self::Trace(error) => return error.fmt(out),
            Self::Unsupported { dirs, reason, messages } => (dirs, reason, messages),
        };
        let names: Vec<_> = dirs.iter().map(|dir| dir.display().to_string()).collect();
        write!(out, "{}: ", names.join(", "))?;
        if messages.total == 0 {
            writeln!(out, "no point-to-point message was recorded, so there is nothing to fit")?;
        } else {
            writeln!(
                out,
                "{reason}\n{} of {} messages were usable",
                messages.usable, messages.total
            )?;
            for (count, why) in messages.skipped.reasons(messages.route) {
                writeln!(out, "  {count} {why}")?;
            }
        }
        write!(out, "fix: {}, for example with\n  {CALIBRATION}", reason.advice())
    }
}

impl Error for FitError {}
