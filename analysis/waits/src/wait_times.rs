//! Waiting time, by who waited where and for what cause.

use rankscope_graph::WaitKind;
use rankscope_graph::tracks::Code;
use rankscope_query::Window;
use rankscope_query::names::Point;
use rustc_hash::FxHashMap;

pub type WaitTimes = FxHashMap<WaitKey, WaitSum>;

/// Code that a track ran.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Cause {
    pub track: u32,
    pub code: Code,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct WaitKey {
    pub kind: WaitKind,
    pub track: u32,
    pub point: Point,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct WaitSum {
    pub ns: f64,
    /// Of the waits for which this was the main cause.
    pub count: u64,
    /// The longest of them, and when its cause can have begun.
    pub longest: Option<(Window, i64)>,
}

impl WaitSum {
    pub fn longest_ns(&self) -> i64 {
        self.longest.map_or(0, |(wait, _)| wait.length_ns())
    }

    pub fn add(&mut self, other: &Self) {
        self.ns += other.ns;
        self.count += other.count;
        if other.longest_ns() > self.longest_ns() {
            self.longest = other.longest;
        }
    }
}
