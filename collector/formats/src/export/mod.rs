//! Writes a trace, or a part of it, in another format.

mod comms;
mod links;
mod target;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rankscope_trace::rows::{Call, Message, SiteFrame, State, StateSource};
use rankscope_trace::{Rank, RankInfo, Trace, TraceError};

pub use self::comms::Comms;
pub use self::links::{End, Link};
pub use self::target::Target;
pub use self::walk::{Event, Walk};
use crate::{FormatError, csv, otf2, paraver, perfetto};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Paraver,
    Otf2,
    Perfetto,
    Csv,
}

/// The part to write. Ranks keep their numbers, and times their clock.
pub struct Cut {
    pub start_ns: i64,
    pub end_ns: i64,
    /// By rank.
    pub ranks: Vec<bool>,
}

impl Cut {
    pub fn whole(trace: &Trace) -> Self {
        Self { start_ns: i64::MIN, end_ns: i64::MAX, ranks: vec![true; trace.meta().ranks.len()] }
    }

    pub(crate) fn has(&self, rank: Rank) -> bool {
        self.ranks.get(rank.index()).is_some_and(|&is_in| is_in)
    }

    /// `end_ns` is `None` for what never ended.
    pub(crate) fn touches(&self, start_ns: i64, end_ns: Option<i64>) -> bool {
        start_ns <= self.end_ns && end_ns.is_none_or(|end_ns| end_ns >= self.start_ns)
    }

    pub(crate) fn has_call(&self, call: &Call) -> bool {
        self.has(call.rank) && self.touches(call.start_ns, call.end_ns())
    }

    /// With both of its ends.
    pub(crate) fn has_message(&self, message: &Message) -> bool {
        let mut times_ns = [Some(message.send_ns), message.recv_ns].into_iter().flatten();
        self.has(message.src)
            && self.has(message.dst)
            && times_ns.all(|ns| self.touches(ns, Some(ns)))
    }

    /// The rank's time in the cut.
    pub(crate) fn extent_ns(&self, rank: Rank, info: &RankInfo) -> Option<(i64, i64)> {
        let (from_ns, to_ns) = (info.from_ns.max(self.start_ns), info.to_ns.min(self.end_ns));
        (self.has(rank) && info.host.is_some() && from_ns <= to_ns)
            .then_some((from_ns.max(0), to_ns.max(0)))
    }
}

#[derive(Debug, Default)]
pub struct Exported {
    pub files: Vec<PathBuf>,
    /// As rows: a folded run of polls is one.
    pub calls: u64,
    pub messages: u64,
    /// What the trace has and the files do not.
    pub lost: Vec<String>,
}

impl Exported {
    pub(crate) fn lose(&mut self, count: u64, what: &str) {
        self.lost.extend(
            (count > 0).then(|| format!("{what} ({})", rankscope_text::format::count(count))),
        );
    }
}

/// Nothing appears until all is written.
pub fn export(trace: &Trace, cut: &Cut, target: &Target) -> Result<Exported, FormatError> {
    let files: Vec<_> = target.files.paths().map(Path::to_owned).collect();
    let folder = target.files.draft()?;
    let draft = folder.path();
    let first = &draft.join(files[0].file_name().unwrap_or_default());
    let mut exported = match target.format {
        Format::Paraver => paraver::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Otf2 => otf2::export(&Walk::new(trace, cut, draft)?, draft, &target.path)?,
        Format::Perfetto => perfetto::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Csv => csv::export(trace, cut, draft)?,
    };
    exported.lose(trace.meta().warnings.len() as u64, "the trace's warnings");
    target.files.publish(&folder)?;
    Ok(Exported { files, ..exported })
}

/// Each site's frames, the call's own first.
pub(crate) fn frames(trace: &Trace) -> Result<BTreeMap<u32, Vec<SiteFrame>>, TraceError> {
    let mut frames = BTreeMap::<_, Vec<_>>::new();
    trace
        .table::<SiteFrame>()?
        .scan(None, |frame| frames.entry(frame.site).or_default().push(*frame))?;
    Ok(frames)
}

pub(crate) fn series_name(state: &State) -> String {
    match state.source {
        StateSource::Imported => state.name.to_string(),
        source => format!("{} ({})", state.name, source.name()),
    }
}
