//! The functions that take longer, or less long, in one run than another run leads one to expect.

use std::collections::BTreeMap;

use rankscope_trace::Name;
use serde::Serialize;

use super::weight::{Weight, Weights};
use super::{Code, CodeRow};

/// A smaller part of a rank's time is no more than runs differ by anyway.
const LEAST_SHARE: f64 = 0.01;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// Strong scaling.
    Fixed,
    /// Weak scaling.
    GrowsWithRanks,
}

/// Times are the function's own, running or blocked, and means over the ranks.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Loss {
    pub function: Name,
    pub module: &'static str,
    pub line: Option<String>,
    pub a_time_s: f64,
    /// What it would take in B, if it scaled ideally.
    pub ideal_s: f64,
    pub b_time_s: f64,
    /// Negative for a gain.
    pub loss_s: f64,
    pub error_s: f64,
    /// The part of `loss_s` that is spent blocked.
    pub blocked_loss_s: f64,
}

/// All that comparing needs of a run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OwnTimes {
    ranks: usize,
    all: Weight,
    /// By name alone, since the runs may be of two files. Each has its costliest row.
    functions: BTreeMap<Name, (Weights, CodeRow)>,
}

impl OwnTimes {
    pub fn of(code: &Code) -> Self {
        let mut functions = BTreeMap::new();
        for row in code.rows.iter().filter(|row| row.own.both().samples > 0) {
            let entry = functions.entry(row.function);
            entry.or_insert_with(|| (Weights::default(), row.clone())).0 += row.own;
        }
        Self { ranks: code.sampling.ranks, all: code.sampling.all.both(), functions }
    }

    pub fn is_empty(&self) -> bool {
        self.all.samples == 0
    }

    /// Of this run as B, the largest first, without those that chance explains.
    pub fn losses(&self, a: &Self, work: Work) -> Vec<Loss> {
        if self.is_empty() || a.is_empty() {
            return Vec::new();
        }
        let [a_ranks, b_ranks] = [a.ranks, self.ranks].map(|ranks| ranks as f64);
        let to_ideal = 1.0 / if work == Work::Fixed { b_ranks } else { a_ranks };
        let mut pairs = BTreeMap::<Name, ([Weights; 2], &CodeRow)>::new();
        for (side, (run, other)) in [(a, self), (self, a)].into_iter().enumerate() {
            for (&name, (own, row)) in &run.functions {
                // A new build moves the functions that have only an address for a name.
                let has_moved = name.contains("+0x") && !other.functions.contains_key(&name);
                let name = if has_moved { "(unnamed functions)".into() } else { name };
                let pair = pairs.entry(name).or_insert((Default::default(), row));
                pair.0[side] += *own;
                pair.1 = row;
            }
        }
        let least_s = LEAST_SHARE * (self.all.time_s() / b_ranks).max(a.all.time_s() * to_ideal);
        let loss = |(function, ([before, now], row)): (Name, ([Weights; 2], &CodeRow))| {
            let ideal = before.both().estimate(a.all).times(to_ideal);
            let real = now.both().estimate(self.all).times(1.0 / b_ranks);
            let loss = real.less(ideal);
            (loss.is_beyond_chance() && loss.time_s.abs() >= least_s).then(|| Loss {
                function,
                module: if function == row.function { row.module } else { "" },
                line: row.line.clone().filter(|_| function == row.function),
                a_time_s: before.both().time_s() * (1.0 / a_ranks),
                ideal_s: ideal.time_s,
                b_time_s: real.time_s,
                loss_s: loss.time_s,
                error_s: loss.error_s,
                blocked_loss_s: now.blocked.time_s() / b_ranks - before.blocked.time_s() * to_ideal,
            })
        };
        let mut losses = Vec::from_iter(pairs.into_iter().filter_map(loss));
        losses.sort_by(|a, b| b.loss_s.total_cmp(&a.loss_s));
        losses
    }
}
