//! A trace to show, and what stays the same about it.

use std::any::Any;

use rankscope_query::selection::RankSet;
use rankscope_query::{Lane, Lanes};
use rankscope_text::format::printable;
use rankscope_timeline::Timeline;
use rankscope_trace::{Meta, Rank, Trace, TraceError};

pub struct Subject {
    pub(super) trace: Trace,
    pub(super) timeline: Timeline,
    pub(super) title: String,
    /// The job is still running.
    pub(super) is_live: bool,
    _keeps_files: Option<Box<dyn Any + Send + Sync>>,
}

impl Subject {
    pub fn open(trace: Trace, title: &str) -> Result<Self, TraceError> {
        let timeline = Timeline::open(&trace)?;
        Ok(Self { trace, timeline, title: printable(title), is_live: false, _keeps_files: None })
    }

    /// The trace of a running job so far. `files` is dropped when the tables are no longer read.
    pub fn live(self, files: impl Any + Send + Sync) -> Self {
        Self { is_live: true, _keeps_files: Some(Box::new(files)), ..self }
    }

    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    pub(super) fn meta(&self) -> &Meta {
        self.trace.meta()
    }

    pub(super) fn lanes(&self) -> &Lanes {
        self.timeline.lanes()
    }

    pub(super) fn lane(&self, index: usize) -> Option<Lane> {
        self.lanes().all().get(index).copied()
    }

    pub(super) fn ranks(&self, among: &Option<RankSet>) -> Vec<Rank> {
        let is_shown = |&rank: &u32| among.as_ref().is_none_or(|set| set.contains(rank));
        (0..self.lanes().ranks() as u32).filter(is_shown).map(Rank).collect()
    }

    /// `None` for a rank that left no log.
    pub(super) fn host(&self, rank: Rank) -> Option<&str> {
        let host = self.meta().ranks[rank.index()].host?;
        Some(&self.meta().hosts.get(host as usize)?.name)
    }
}
