//! What a check reports.

use rankscope_trace::rows::Call;
use rankscope_trace::{Access, Rank};
use serde::{Serialize, Serializer};

use rankscope_query::{Window, seconds};

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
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
    pub const ALL: [Self; 8] = [
        Self::RankDied,
        Self::Deadlock,
        Self::CollectiveMismatch,
        Self::DataRace,
        Self::UnsafeSend,
        Self::UnmatchedMessage,
        Self::RequestLeak,
        Self::MessageRace,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::RankDied => "rank_died",
            Self::Deadlock => "deadlock",
            Self::CollectiveMismatch => "collective_mismatch",
            Self::DataRace => "data_race",
            Self::UnsafeSend => "unsafe_send",
            Self::UnmatchedMessage => "unmatched_message",
            Self::RequestLeak => "request_leak",
            Self::MessageRace => "message_race",
        }
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// All instances of one fault at the same lines. The words describe the earliest.
#[derive(Debug, Clone, Serialize)]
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
    pub(super) fn new(kind: Kind, text: String, thread: (Rank, u32), during: Window) -> Self {
        Self {
            kind,
            ranks: vec![thread.0],
            first: true,
            sites: Vec::new(),
            text,
            details: Vec::new(),
            count: 1,
            time_s: seconds(during.start_ns),
            waiting_ranks: Vec::new(),
            calls: Vec::new(),
            receivers: Vec::new(),
            senders: Vec::new(),
            accesses: Vec::new(),
            thread,
            during,
        }
    }

    pub(super) fn at(kind: Kind, text: String, call: &Call) -> Self {
        let during = Window::new(call.start_ns, call.end_ns().unwrap_or(call.start_ns));
        Self::new(kind, text, (call.rank, call.thread), during)
    }

    pub(super) fn is_named_by(&self, pattern: &str) -> bool {
        let pattern = pattern.rsplit('/').next().unwrap_or(pattern);
        let is_in = |site: &String| site.rsplit_once([':', '+']).is_some_and(|it| it.0 == pattern);
        pattern == self.kind.name() || self.sites.iter().any(|site| site == pattern || is_in(site))
    }
}

/// Sorted, and each once.
pub fn distinct<T: Ord>(all: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::from_iter(all);
    all.sort_unstable();
    all.dedup();
    all
}
