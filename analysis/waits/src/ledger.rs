//! Waiting time, by who waited where and for what cause.

use rustc_hash::FxHashMap;

use super::blame::Blame;
use super::history::Cause;
use rankscope_graph::WaitKind;
use rankscope_query::Window;
use rankscope_query::names::Point;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: WaitKind,
    pub lane: u32,
    pub point: Point,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Sum {
    pub ns: f64,
    /// Of the waits for which this was the main cause.
    pub count: u64,
    /// The longest of them, and when its cause can have begun.
    pub longest: Option<(Window, i64)>,
}

impl Sum {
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

pub type Ledger = FxHashMap<Key, Sum>;

/// One thread's waits at one point since it was last traced back. They share that verdict.
#[derive(Default)]
pub struct Account {
    pub blame: Option<Blame>,
    pub sum: Sum,
    /// Selected or not.
    pub untraced_ns: i64,
}

impl Account {
    pub fn settle(&mut self, (lane, point, kind): (u32, Point, WaitKind), ledger: &mut Ledger) {
        let mut sum = std::mem::take(&mut self.sum);
        for &(cause, share) in
            self.blame.as_ref().filter(|_| sum.ns > 0.0).map_or(&[][..], Blame::parts)
        {
            ledger
                .entry(Key { kind, lane, point, cause })
                .or_default()
                .add(&Sum { ns: sum.ns * f64::from(share), ..sum });
            sum.count = 0;
        }
    }
}
