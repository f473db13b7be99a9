//! What a check reports.

use rankscope_query::{Window, seconds};
use rankscope_text::paths::base_name;
use rankscope_trace::rows::Call;
use rankscope_trace::{Access, Rank, Warning};
use serde::Serialize;
use strum::{IntoStaticStr, VariantArray};

use crate::stack::Stack;
use crate::words::capitalised;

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
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    #[default]
    RankDied,
    Deadlock,
    CollectiveMismatch,
    DataRace,
    UnsafeSend,
    UnmatchedMessage,
    RequestLeak,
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
        capitalised(self.name().replace('_', " "))
    }

    /// Then [`Problem::first`] tells something.
    pub fn is_race(self) -> bool {
        matches!(self, Self::DataRace | Self::MessageRace)
    }
}

#[derive(Debug, Default, Serialize)]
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

    pub(crate) fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }
}

/// All instances of one fault at the same lines. The words describe the earliest.
#[derive(Debug, Clone, Default, Serialize)]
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waiting_ranks: Vec<Rank>,
    /// Of a deadlock.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<BlockedCall>,
    /// Of a message race.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub receivers: Vec<Rank>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub senders: Vec<Rank>,
    /// Of a data race.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accesses: Vec<Access>,
    /// The rank and the thread on which to look.
    #[serde(skip)]
    pub thread: (Rank, u32),
    #[serde(skip)]
    pub during: Window,
}

/// One thing that a thread of a deadlock waits for.
#[derive(Debug, Clone, Serialize)]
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
        let is_in =
            |site: &String| site.rsplit_once([':', '+']).is_some_and(|(file, _)| file == pattern);
        pattern == self.kind.name() || self.sites.iter().any(|site| site == pattern || is_in(site))
    }
}
