//! How a run without its waits for a processor relates to the real one.

use rankscope_graph::tracks::Code;
use rankscope_query::names::Point;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Retiming {
    pub real_runtime_ns: i64,
    /// By track: the waiting for a processor that fell into its computation.
    pub delayed_computing_ns: Vec<i64>,
    /// How much of the waiting for partners at each point took place in the real run too.
    pub real_waits_ns: FxHashMap<Point, i64>,
    /// How much of a computation's time on one track may still be waiting for a processor.
    pub doubt_ns: FxHashMap<Code, i64>,
    /// By track.
    pub maps: Vec<TimeMap>,
}

/// Some of a track's moments, in the new and in real time.
pub struct TimeMap {
    anchors: Vec<(i64, i64)>,
    every_ns: i64,
}

impl TimeMap {
    pub fn new(every_ns: i64) -> Self {
        Self { anchors: Vec::new(), every_ns }
    }

    pub fn add(&mut self, new_ns: i64, real_ns: i64) {
        if let [.., kept, _] = self.anchors[..]
            && real_ns - kept.1 < self.every_ns
        {
            self.anchors.pop();
        }
        self.anchors.push((new_ns, real_ns));
    }

    /// The time gained before this real moment.
    pub fn saved_at(&self, real_ns: i64) -> i64 {
        let earlier = &self.anchors[..self.anchors.partition_point(|anchor| anchor.1 <= real_ns)];
        earlier.last().map_or(0, |(new_ns, real_ns)| real_ns - new_ns)
    }

    pub fn real_ns(&self, new_ns: i64) -> i64 {
        let (earlier, later) =
            self.anchors.split_at(self.anchors.partition_point(|anchor| anchor.0 <= new_ns));
        match (earlier.last(), later.first()) {
            (Some(a), Some(b)) => {
                a.1 + ((new_ns - a.0) as f64 * (b.1 - a.1) as f64 / (b.0 - a.0) as f64) as i64
            }
            (last, _) => new_ns + last.map_or(0, |last| last.1 - last.0),
        }
    }
}
