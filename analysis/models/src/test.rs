//! What was measured. Each benchmark has its own names for the same tests.

use std::fmt;

use serde::Serialize;

/// Words of a title that tell no test from another.
const FILLERS: [&str; 6] = ["osu", "imb", "mpi", "test", "personalized", "exchange"];
const SYNONYMS: [(&str, &str); 11] = [
    ("all-reduce", "allreduce"),
    ("all-gather", "allgather"),
    ("ping-pong", "pingpong"),
    ("all-to-all", "alltoall"),
    ("broadcast", "bcast"),
    ("non-blocking-", "i"),
    ("multiple-bandwidth-message-rate", "mbw-mr"),
    ("bi-directional-bandwidth", "bibw"),
    ("bandwidth", "bw"),
    ("-latency", ""),
    ("latency", "pingpong"),
];
const COLLECTIVES: [&str; 7] =
    ["reduce", "bcast", "gather", "scatter", "alltoall", "barrier", "scan"];
const MOST_LISTED: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Test(String);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TestKind {
    /// The one-way time of one message.
    Message,
    /// The time per message when many are in flight.
    Stream,
    Collective,
    Other,
}

/// The way of a trace's message. The two follow different laws, and so are fitted apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    WithinNode,
    BetweenNodes,
}

impl Route {
    pub fn test(self) -> Test {
        Test([Test::WITHIN_NODE, Test::BETWEEN_NODES][self as usize].to_owned())
    }
}

impl Test {
    /// A trace's messages.
    pub const WITHIN_NODE: &str = "within-node";
    pub const BETWEEN_NODES: &str = "between-nodes";
    /// The rows of a table that names no test.
    pub const UNNAMED: &str = "unnamed";

    /// `OSU MPI Broadcast Latency Test`, `osu_bcast`, `Bcast` and `MPI_Bcast` are all `bcast`.
    pub fn new(title: &str) -> Self {
        let title = title.to_lowercase();
        let words = title.split(|c: char| !c.is_alphanumeric());
        let words: Vec<_> =
            words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).collect();
        let name = SYNONYMS.iter().fold(words.join("-"), |name, (from, to)| name.replace(from, to));
        Self(if name.is_empty() { Self::UNNAMED.to_owned() } else { name })
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn kind(&self) -> TestKind {
        let has = |parts: &[&str]| parts.iter().any(|part| self.0.contains(part));
        if self.0.starts_with("pingpong") || self.route().is_some() {
            TestKind::Message
        } else if has(&["bw", "band", "stream"]) || self.0.ends_with("aggregate") {
            TestKind::Stream
        } else if has(&COLLECTIVES) {
            TestKind::Collective
        } else {
            TestKind::Other
        }
    }

    pub fn route(&self) -> Option<Route> {
        [Route::WithinNode, Route::BetweenNodes].into_iter().find(|route| route.test() == *self)
    }

    pub fn is_barrier(&self) -> bool {
        self.0.contains("barrier")
    }

    pub(crate) fn list(tests: &[Self]) -> String {
        let list = Vec::from_iter(tests.iter().take(MOST_LISTED).map(Self::name)).join(", ");
        match tests.len().saturating_sub(MOST_LISTED) {
            0 => list,
            more => format!("{list}, and {more} more"),
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_benchmarks_name_is_the_same_test() {
        for (name, titles) in [
            ("pingpong", ["OSU MPI Latency Test", "osu_latency", "PingPong"]),
            ("bcast", ["OSU MPI Broadcast Latency Test", "MPI_Bcast", "Bcast"]),
            (
                "ialltoallv",
                [
                    "Non-blocking All-to-Allv Personalized Exchange Latency",
                    "Ialltoallv",
                    "osu_ialltoallv",
                ],
            ),
            ("bw", ["OSU MPI Bandwidth Test", "osu_bw", "bandwidth"]),
        ] {
            assert_eq!(titles.map(|title| Test::new(title).0), [name; 3]);
        }
    }
}
