//! Collects "this moment on one host came before that moment on another", keeping only the pairs
//! that can bind: those on the convex hull of each stretch of the run.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Clocks wander, so a long run is cut into stretches with a straight line each.
const STRETCH_NS: f64 = 5e9;
const MAX_STRETCHES: usize = 256;
const POINTS_BEFORE_PRUNING: usize = 64;
/// Collectives sampled between one power of two and the next.
const COLLECTIVES_PER_DOUBLING: u64 = 512;

/// Each time counts from its own host's start.
#[derive(Clone, Copy)]
pub struct Constraint {
    pub from: usize,
    pub sent_ns: f64,
    pub to: usize,
    pub received_ns: f64,
}

pub fn stretches(span_ns: f64) -> usize {
    ((span_ns / STRETCH_NS).ceil() as usize).clamp(1, MAX_STRETCHES)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Bounds {
    spans_ns: Vec<f64>,
    /// By sending host, receiving host and stretch: (sent, received).
    hulls: FxHashMap<(usize, usize, usize), Vec<(i64, i64)>>,
    /// By communicator and instance, and host: the last entry and the first return.
    collectives: BTreeMap<((u32, u64), usize), (i64, i64)>,
}

impl Bounds {
    pub fn new(spans_ns: Vec<f64>) -> Self {
        Self { spans_ns, hulls: FxHashMap::default(), collectives: BTreeMap::new() }
    }

    pub fn spans(&self) -> Vec<f64> {
        self.spans_ns.clone()
    }

    pub fn add_message(&mut self, from: usize, sent_ns: i64, to: usize, received_ns: i64) {
        if from == to {
            return;
        }
        let (span, count) = (self.spans_ns[from], stretches(self.spans_ns[from]));
        let stretch = ((sent_ns as f64 / span * count as f64) as usize).min(count - 1);
        let points = self.hulls.entry((from, to, stretch)).or_default();
        // Pruning only when the vector would grow keeps the cost per point constant.
        if points.len() >= POINTS_BEFORE_PRUNING && points.len() == points.capacity() {
            keep_lower_hull(points);
            points.reserve(points.len());
        }
        points.push((sent_ns, received_ns));
    }

    /// For a collective that no member leaves before all have entered.
    pub fn add_collective(
        &mut self,
        (comm, instance): (u32, u64),
        host: usize,
        during: (i64, i64),
    ) {
        if instance.is_multiple_of((instance / COLLECTIVES_PER_DOUBLING).next_power_of_two()) {
            let times = self.collectives.entry(((comm, instance), host)).or_insert(during);
            *times = (times.0.max(during.0), times.1.min(during.1));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for ((from, to, _), points) in other.hulls {
            for (sent, received) in points {
                self.add_message(from, sent, to, received);
            }
        }
        for ((collective, host), during) in other.collectives {
            self.add_collective(collective, host, during);
        }
    }

    pub fn into_constraints(mut self) -> Vec<Constraint> {
        let collectives = Vec::from_iter(std::mem::take(&mut self.collectives));
        for hosts in collectives.chunk_by(|a, b| a.0.0 == b.0.0) {
            let ((_, hub), (hub_entered, hub_returned)) = hosts[0];
            for &((_, host), (entered, returned)) in &hosts[1..] {
                self.add_message(hub, hub_entered, host, returned);
                self.add_message(host, entered, hub, hub_returned);
            }
        }
        let mut constraints = Vec::new();
        for ((from, to, _), mut points) in BTreeMap::from_iter(self.hulls) {
            keep_lower_hull(&mut points);
            for (sent, received) in points {
                let (sent_ns, received_ns) = (sent as f64, received as f64);
                constraints.push(Constraint { from, sent_ns, to, received_ns });
            }
        }
        constraints
    }
}

fn keep_lower_hull(points: &mut Vec<(i64, i64)>) {
    points.sort_unstable();
    let mut kept = 0;
    for index in 0..points.len() {
        let point = points[index];
        let from = |a: (i64, i64), b: (i64, i64)| {
            (i128::from(b.0) - i128::from(a.0), i128::from(b.1) - i128::from(a.1))
        };
        while let [.., a, b] = points[..kept]
            && from(a, b).0 * from(a, point).1 <= from(a, b).1 * from(a, point).0
        {
            kept -= 1;
        }
        points[kept] = point;
        kept += 1;
    }
    points.truncate(kept);
}
