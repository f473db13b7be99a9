//! What a check reports.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_query::{Window, seconds};
use rankscope_text::paths::base_name;
use rankscope_trace::rows::Call;
use rankscope_trace::{Access, Name, Rank, Warning};
use rankscope_work::stored::is_printing;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use crate::stack::Stack;
use crate::words::{capitalised, distinct};

/// The gravest first.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    RankDied,
    InvalidCall,
    Truncation,
    TypeMismatch,
    RmaEpoch,
    Deadlock,
    CollectiveMismatch,
    Stalled,
    BufferOverlap,
    BufferModified,
    RmaRace,
    DataRace,
    UnsafeSend,
    UnmatchedMessage,
    RequestLeak,
    HandleLeak,
    MessageRace,
}

impl Kind {
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Such as `message_race`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Such as `Message race`.
    pub fn title(self) -> String {
        capitalised(
            self.name()
                .replace("rma_epoch", "wrong_epoch")
                .replace("rma_", "one-sided_")
                .replace('_', " "),
        )
    }

    /// Then [`Problem::first`] tells something.
    pub fn is_race(self) -> bool {
        matches!(self, Self::DataRace | Self::MessageRace)
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub complete: bool,
    /// The gravest first.
    pub problems: Vec<Problem>,
    /// How many more were silenced.
    pub ignored: usize,
    /// Where the ranks of an unfinished run are, unless a problem says so.
    pub whereabouts: Vec<String>,
    /// Of an unfinished run; those outside MPI first.
    pub stacks: Vec<Stack>,
    /// No rank of an unfinished run is outside MPI, or polls between stretches of work.
    pub stalled: bool,
    /// The few handles that were left at the end, which is legal.
    pub unfreed: Vec<UnfreedHandles>,
    /// The file and the line of each site that has them.
    #[serde(skip_serializing_if = "is_printing")]
    pub sources: BTreeMap<String, (Name, u32)>,
    /// What could not be looked for, and why.
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Checked {
    /// Silences the problems of some kinds, sites or files. Returns the patterns that named none.
    pub fn ignore<'a>(&mut self, patterns: &[&'a str]) -> Vec<&'a str> {
        let mut unused = patterns.to_vec();
        unused.retain(|pattern| !self.problems.iter().any(|problem| problem.is_named_by(pattern)));
        let is_named =
            |problem: &mut Problem| patterns.iter().any(|name| problem.is_named_by(name));
        self.ignored += self.problems.extract_if(.., is_named).count();
        unused
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.problems.iter().any(|problem| problem.kind == kind)
    }

    /// Leaves one problem for each fault: none for a death that another explains, nor for what two
    /// checks have both found.
    pub(crate) fn drop_consequences(&mut self) {
        use Kind::*;
        if self.problems.iter().any(|problem| problem.is_fatal) {
            self.problems.retain(|problem| problem.kind != RankDied);
        }
        for problem in self.problems.iter_mut().filter(|problem| problem.is_fatal) {
            problem.details.push("the job ended in this call".to_owned());
        }
        // Only the detector knows the line that wrote.
        let racing = self.problems.iter().flat_map(|problem| &problem.accesses);
        let racing = BTreeSet::from_iter(
            racing.filter(|access| access.call.is_some()).map(|access| access.site.clone()),
        );
        let mut seen = BTreeSet::new();
        self.problems.retain(|problem| match problem.kind {
            BufferModified => problem.sites.first().is_none_or(|site| !racing.contains(site)),
            BufferOverlap | RmaRace | DataRace => {
                let is_on_buffers = problem.kind != DataRace
                    || problem.accesses.iter().all(|access| access.call.is_some());
                !is_on_buffers
                    || problem.sites.is_empty()
                    || seen.insert(distinct(problem.sites.clone()))
            }
            _ => true,
        });
    }

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }
}

/// All instances of one fault at the same lines. The words describe the earliest.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Problem {
    pub kind: Kind,
    pub ranks: Vec<Rank>,
    /// False for a race that an earlier race may have caused.
    pub first: bool,
    pub sites: Vec<String>,
    pub text: String,
    pub details: Vec<String>,
    pub count: u64,
    pub time_s: f64,
    /// Of a deadlock or a death: the ranks that only wait for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting_ranks: Vec<Rank>,
    /// Of a deadlock.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<BlockedCall>,
    /// Of a message race.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub receivers: Vec<Rank>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub senders: Vec<Rank>,
    /// Of a race that the data race detector found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<Access>,
    /// The rank and the thread on which to look.
    #[serde(skip_serializing_if = "is_printing")]
    pub thread: (Rank, u32),
    #[serde(skip_serializing_if = "is_printing")]
    pub during: Window,
    /// A rank died in the faulty call.
    #[serde(skip_serializing_if = "is_printing")]
    pub is_fatal: bool,
    /// The communicator and the number of the collective at which the ranks are out of step.
    #[serde(skip_serializing_if = "is_printing")]
    pub collective: Option<(u32, u64)>,
}

/// Those from one line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnfreedHandles {
    /// Such as `communicator`.
    pub kind: Name,
    pub function: Name,
    pub site: Option<String>,
    pub ranks: Vec<Rank>,
    /// The most on any of them.
    pub count: u64,
}

/// One thing that a thread of a deadlock waits for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BlockedCall {
    pub rank: Rank,
    pub thread: u32,
    pub function: String,
    pub site: Option<String>,
    /// −1 is a wildcard.
    pub peer: Option<i32>,
    pub tag: Option<i32>,
    pub comm: Option<String>,
}

impl Problem {
    pub(crate) fn new(kind: Kind, text: String, thread: (Rank, u32), during: Window) -> Self {
        let (ranks, time_s) = (vec![thread.0], seconds(during.start_ns));
        Self { kind, ranks, first: true, text, count: 1, time_s, thread, during, ..Self::default() }
    }

    pub(crate) fn at(kind: Kind, text: String, call: &Call) -> Self {
        let during = Window::new(call.start_ns, call.end_ns().unwrap_or(call.start_ns));
        Self::new(kind, text, (call.rank, call.thread), during)
    }

    fn is_named_by(&self, pattern: &str) -> bool {
        let pattern = base_name(pattern);
        let is_version = |rest: &str| pattern.ends_with(".so") && rest.starts_with('.');
        let is_file =
            |file: &str| file == pattern || file.strip_prefix(pattern).is_some_and(is_version);
        let is_in =
            |site: &String| site.rsplit_once([':', '+']).is_some_and(|(file, _)| is_file(file));
        pattern == self.kind.name() || self.sites.iter().any(|site| site == pattern || is_in(site))
    }
}
