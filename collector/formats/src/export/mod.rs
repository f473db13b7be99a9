//! Writes a trace, or a part of it, in another format.

mod comms;
mod cut;
mod links;
mod marks;
mod nesting;
mod samples;
mod spool;
mod target;
mod walk;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankscope_text::format;
use rankscope_trace::rows::{SiteFrame, State, StateSource};
use rankscope_trace::{Trace, TraceError};

pub use self::comms::Comms;
pub use self::cut::Cut;
pub use self::links::{End, Link, LinkedCollective, LinkedMessage, begun_collective};
pub use self::nesting::Event;
pub use self::samples::{Samples, Sums};
pub use self::spool::{Spool, Spooled};
pub use self::target::{Format, Target, export};
pub use self::walk::Walk;

#[derive(Debug, Default)]
pub struct Exported {
    pub files: Vec<PathBuf>,
    /// As rows: a folded run of polls is one.
    pub calls: u64,
    pub messages: u64,
    /// With all that a row adds up.
    pub samples: u64,
    /// What the trace has and the files do not.
    pub lost: Vec<String>,
}

impl Exported {
    pub(crate) fn lose(&mut self, count: u64, what: &str) {
        self.lost.extend((count > 0).then(|| format!("{what} ({})", format::count(count))));
    }
}

/// Each site's frames, the call's own first.
pub(crate) fn frames(trace: &Trace) -> Result<BTreeMap<u32, Vec<SiteFrame>>, TraceError> {
    let mut frames = BTreeMap::<_, Vec<_>>::new();
    trace
        .table::<SiteFrame>()?
        .for_each(|frame| frames.entry(frame.site).or_default().push(*frame))?;
    Ok(frames)
}

pub(crate) fn series_name(state: &State) -> String {
    match state.source {
        StateSource::Imported => state.name.to_string(),
        source => format!("{} ({})", state.name, source.name()),
    }
}
