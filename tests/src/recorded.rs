use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use rankscope_trace::rows::{Call, Matching, Message, SiteFrame};
use rankscope_trace::{Meta, Rank, Row, TraceFolder};
use serde_json::Value;

use crate::project_dir;

/// A trace, small enough to hold in memory.
pub struct Recorded {
    trace: TraceFolder,
    pub summary: Value,
    pub calls: Vec<Call>,
    pub messages: Vec<Message>,
    pub sites: Vec<SiteFrame>,
}

impl Recorded {
    pub fn load(dir: &Path, summary: &str) -> Self {
        let trace = TraceFolder::open(dir).unwrap();
        Self {
            summary: serde_json::from_str(summary).unwrap(),
            calls: rows(&trace),
            messages: rows(&trace),
            sites: rows(&trace),
            trace,
        }
    }

    pub fn meta(&self) -> &Meta {
        self.trace.meta()
    }

    pub fn table<R: Row>(&self) -> Vec<R> {
        rows(&self.trace)
    }

    pub fn calls_of(&self, rank: u32) -> Vec<Call> {
        self.calls.iter().filter(|call| call.rank == Rank(rank)).copied().collect()
    }

    pub fn calls_to(&self, function: &str) -> Vec<Call> {
        self.calls.iter().filter(|call| call.function == function).copied().collect()
    }

    pub fn call(&self, rank: Rank, number: Option<u64>) -> Call {
        let key = (rank, number.expect("the link is there"));
        self.calls[self.calls.binary_search_by_key(&key, |call| (call.rank, call.call)).unwrap()]
    }

    /// The number of calls to each function, over all ranks.
    pub fn counts(&self) -> BTreeMap<&'static str, u64> {
        let mut counts = BTreeMap::new();
        self.calls
            .iter()
            .for_each(|call| *counts.entry(call.function.as_str()).or_default() += call.count);
        counts
    }

    pub fn stack(&self, call: &Call) -> Vec<SiteFrame> {
        self.sites.iter().filter(|frame| Some(frame.site) == call.site).copied().collect()
    }

    pub fn warns(&self, text: &str) -> bool {
        self.meta().warnings.iter().any(|warning| warning.to_string().contains(text))
    }

    /// Every rank finished, nothing is partial, and each message was received after it was sent.
    #[track_caller]
    pub fn assert_whole(&self) {
        assert_eq!(self.meta().warnings, []);
        assert!(
            self.summary["complete"] == true && self.summary["messages"]["unmatched"] == 0,
            "{}",
            self.summary["messages"]
        );
        for message in &self.messages {
            assert!(
                message.matching == Matching::Matched && message.recv_ns >= Some(message.send_ns),
                "{message:?}"
            );
        }
    }

    /// `file:line` of the line in a test program that holds `marker`.
    pub fn line_with(file: &str, marker: &str) -> String {
        let source = fs::read_to_string(project_dir().join("tests/programs").join(file)).unwrap();
        format!(
            "{file}:{}",
            source.lines().position(|line| line.contains(marker)).expect("the marker is there") + 1
        )
    }
}

fn rows<R: Row>(trace: &TraceFolder) -> Vec<R> {
    trace.table().unwrap().read_all().unwrap()
}
