//! Writes a trace, or a part of it, in another format.

mod comms;
mod links;
mod target;
mod walk;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rankscope_rawlog::files::RAW_DIR;
use rankscope_trace::rows::{Call, Message, SiteFrame, State, StateSource, TABLES};
use rankscope_trace::{Meta, Rank, RankInfo, Trace, TraceError};

pub use self::comms::Comms;
pub use self::links::{End, Link};
use self::target::Target;
pub use self::walk::{Event, Walk};
use crate::{FormatError, Source, csv, otf2, paraver, perfetto};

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
            (count > 0).then(|| format!("{what} ({})", rankscope_display::format::count(count))),
        );
    }
}

/// Nothing appears until all is written. Without `force` nothing is replaced, and never the trace,
/// or the `source` that it was imported from.
pub fn export(
    (trace, source): (&Trace, Option<&Source>),
    cut: &Cut,
    format: Format,
    path: &Path,
    force: bool,
) -> Result<Exported, FormatError> {
    let own = TABLES.iter().chain(&[Meta::FILE, RAW_DIR]).map(|name| trace.dir().join(name));
    let inputs = own.chain(source.into_iter().flat_map(Source::files));
    let inputs: Vec<_> = inputs.filter_map(|path| path.canonicalize().ok()).collect();
    let target = Target::new(format, path, force, &inputs)?;
    let (draft, first) = (target.draft(), &target.draft().join(target.first_name()));
    let mut exported = match format {
        Format::Paraver => paraver::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Otf2 => otf2::export(&Walk::new(trace, cut, draft)?, draft, path)?,
        Format::Perfetto => perfetto::export(&Walk::new(trace, cut, draft)?, first)?,
        Format::Csv => csv::export(trace, cut, draft)?,
    };
    exported.lose(trace.meta().warnings.len() as u64, "the trace's warnings");
    Ok(Exported { files: target.publish()?, ..exported })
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
