//! How a time is spread over the ranks.

use std::hash::Hash;

use rankscope_query::seconds;
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;
use serde::Serialize;

/// The least, mean and greatest time of a rank. A rank that has none of it counts with 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Spread {
    pub min_s: f64,
    pub mean_s: f64,
    pub max_s: f64,
    /// The lowest of those that have `max_s`.
    pub max_rank: Rank,
}

/// A [`Spread`] in the making, which does not grow with the ranks.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extremes {
    ranks: usize,
    sum_ns: i64,
    min_ns: i64,
    max_ns: i64,
    max_rank: Rank,
}

impl Extremes {
    /// Once for each rank.
    pub fn add(&mut self, rank: Rank, ns: i64) {
        let is_first = self.ranks == 0;
        if is_first || (ns, self.max_rank) > (self.max_ns, rank) {
            (self.max_ns, self.max_rank) = (ns, rank);
        }
        self.min_ns = if is_first { ns } else { self.min_ns.min(ns) };
        self.sum_ns = self.sum_ns.saturating_add(ns);
        self.ranks += 1;
    }

    /// How many were added.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    pub fn sum_s(&self) -> f64 {
        seconds(self.sum_ns)
    }

    pub fn among(&self, ranks: usize) -> Spread {
        Spread {
            min_s: if self.ranks < ranks { 0.0 } else { seconds(self.min_ns) },
            mean_s: self.sum_s() / ranks.max(self.ranks).max(1) as f64,
            max_s: seconds(self.max_ns),
            max_rank: self.max_rank,
        }
    }
}

/// The time of each of some things on each rank, added up in any order.
pub struct RankTimes<K>(FxHashMap<(K, Rank), i64>);

impl<K> Default for RankTimes<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Copy + Eq + Hash> RankTimes<K> {
    pub fn add(&mut self, key: K, rank: Rank, ns: i64) {
        let sum = self.0.entry((key, rank)).or_default();
        *sum = sum.saturating_add(ns);
    }

    pub fn extremes(&self) -> FxHashMap<K, Extremes> {
        let mut all = FxHashMap::<K, Extremes>::default();
        self.0.iter().for_each(|(&(key, rank), &ns)| all.entry(key).or_default().add(rank, ns));
        all
    }
}
