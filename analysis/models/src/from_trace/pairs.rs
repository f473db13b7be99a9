//! Finds the pairs of ranks whose messages are much slower than the model.

use std::collections::BTreeMap;

use rankscope_trace::{Meta, Rank};
use serde::Serialize;

use super::rules::Timed;
use crate::reservoir::Reservoir;
use crate::{Model, Route, median};

/// Bounds the memory, to about 40 MB.
const MOST_DIRECTIONS: usize = 1 << 16;
const LEAST_MESSAGES: usize = 8;
const SLOW: f64 = 2.0;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct SlowPair {
    /// The trace's place among the inputs' traces.
    pub trace: usize,
    pub ranks: [Rank; 2],
    pub hosts: [String; 2],
    pub route: Route,
    pub messages: u64,
    /// The median of measured over predicted time.
    pub slowdown: f64,
}

/// A few messages of each sender and receiver in one trace.
#[derive(Default)]
pub struct Pairs {
    directions: BTreeMap<(Rank, Rank), (Route, Reservoir<31>)>,
    pub overflowed: bool,
}

impl Pairs {
    pub fn add(&mut self, timed: &Timed) {
        let key = (timed.src, timed.dst);
        if self.directions.len() < MOST_DIRECTIONS || self.directions.contains_key(&key) {
            let (_, times) =
                self.directions.entry(key).or_insert((timed.route(), Reservoir::default()));
            times.add(timed.bytes, timed.time_s);
        } else {
            self.overflowed = true;
        }
    }

    pub fn slow(&self, trace: usize, meta: &Meta, route: Route, model: &Model) -> Vec<SlowPair> {
        let ratio = |&(bytes, time_s): &(u64, f64)| time_s / model.predict(bytes, None);
        let slowdown = |key: (Rank, Rank)| {
            let (own_route, Reservoir { kept, seen, .. }) = self.directions.get(&key)?;
            let counts = *own_route == route && kept.len() >= LEAST_MESSAGES;
            counts.then(|| (median(kept.iter().map(ratio)), *seen))
        };
        let host = |rank: Rank| meta.hosts.get(meta.ranks.get(rank.index())?.host? as usize);
        let host_name = |rank| host(rank).map(|host| host.name.clone()).unwrap_or_default();
        let judge = |&(a, b): &(Rank, Rank)| {
            let (slowdown, messages) = match (slowdown((a, b))?, slowdown((b, a)), route) {
                (_, Some(_), _) if a > b => return None,
                // An error of the clocks adds to one direction what it takes from the other.
                (out, Some(back), Route::BetweenNodes) => (out.0.midpoint(back.0), out.1 + back.1),
                (_, None, Route::BetweenNodes) => return None,
                (out, Some(back), Route::WithinNode) => (out.0.max(back.0), out.1 + back.1),
                (out, None, Route::WithinNode) => out,
            };
            let ranks = [a.min(b), a.max(b)];
            let hosts = (slowdown >= SLOW).then(|| ranks.map(host_name))?;
            Some(SlowPair { trace, ranks, hosts, route, messages, slowdown })
        };
        self.directions.keys().filter_map(judge).collect()
    }
}
