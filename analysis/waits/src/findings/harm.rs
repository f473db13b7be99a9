//! The waiting that a piece of computation causes, and between whom.

use std::collections::BTreeMap;

use crate::Facts;
use crate::ledger::Sum;
use rankscope_graph::{Code, WaitKind};
use rankscope_query::names::{Landmark, Point};

/// A thread that spends this share of the culprit's time in the code is as slow, though it came in earlier.
const AS_SLOW: f64 = 0.9;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Between {
    Ranks,
    /// Of one rank, at a barrier.
    Threads,
    /// A rank's first thread, and its idle workers.
    SerialAndIdle,
}

#[derive(Default)]
pub struct Harm {
    pub sum: Sum,
    /// The lane that caused the longest wait.
    pub culprit: u32,
    pub by_cause: BTreeMap<u32, f64>,
    pub by_waiter: BTreeMap<u32, f64>,
    pub by_place: BTreeMap<(WaitKind, Point), Sum>,
}

/// The mean computation of the late threads and of those that wait for them.
pub struct Comparison {
    pub late_ns: f64,
    pub waiting_ns: f64,
    /// All run the code, and the times are those in it. Otherwise they cover all computation.
    pub is_of_code: bool,
}

pub fn by_code(facts: &Facts) -> BTreeMap<(Code, Between), Harm> {
    let mut harms = BTreeMap::<_, Harm>::new();
    let is_startup = |from| facts.names.is(from, Landmark::Start) && facts.meta.begin_ns > 0;
    for (key, sum) in facts
        .ledger
        .iter()
        .filter(|(key, _)| key.cause.code.from().is_some_and(|from| !is_startup(from)))
    {
        let is_within_rank = facts.rank(key.lane) == facts.rank(key.cause.lane);
        let between = match key.kind {
            WaitKind::WaitAtOmpBarrier if is_within_rank => Between::Threads,
            WaitKind::IdleThread if is_within_rank => Between::SerialAndIdle,
            // Their first thread's wait in MPI stands for them.
            WaitKind::WaitAtOmpBarrier | WaitKind::IdleThread => continue,
            _ => Between::Ranks,
        };
        let harm = harms.entry((key.cause.code, between)).or_default();
        harm.add_sum(sum, key.cause.lane);
        *harm.by_cause.entry(key.cause.lane).or_default() += sum.ns;
        *harm.by_waiter.entry(key.lane).or_default() += sum.ns;
        harm.by_place.entry((key.kind, key.point)).or_default().add(sum);
    }
    harms
}

/// The lanes with at least a third of the greatest time.
pub fn leaders(times: &BTreeMap<u32, f64>) -> Vec<u32> {
    let most = times.values().copied().fold(0.0, f64::max);
    times.iter().filter(|(_, ns)| **ns >= most / 3.0).map(|(&lane, _)| lane).collect()
}

fn time_in(facts: &Facts, lane: u32, code: Code) -> Option<f64> {
    Some(facts.steps.lanes[lane as usize].totals.get(&code)?.ns as f64)
}

impl Harm {
    pub fn absorb(&mut self, other: &Self) {
        self.add_sum(&other.sum, other.culprit);
        other.by_cause.iter().for_each(|(&lane, ns)| *self.by_cause.entry(lane).or_default() += ns);
        other
            .by_waiter
            .iter()
            .for_each(|(&lane, ns)| *self.by_waiter.entry(lane).or_default() += ns);
        other
            .by_place
            .iter()
            .for_each(|(&place, sum)| self.by_place.entry(place).or_default().add(sum));
    }

    fn add_sum(&mut self, sum: &Sum, culprit: u32) {
        if sum.longest_ns() > self.sum.longest_ns() {
            self.culprit = culprit;
        }
        self.sum.add(sum);
    }

    /// The threads at fault, and those that are as slow and wait for nobody. In order.
    pub fn late(&self, facts: &Facts, code: Code) -> Vec<u32> {
        let (blamed, waiters) = (leaders(&self.by_cause), leaders(&self.by_waiter));
        let slowest_ns =
            blamed.iter().filter_map(|&lane| time_in(facts, lane, code)).fold(1.0, f64::max);
        let is_as_slow = |lane| {
            waiters.binary_search(&lane).is_err()
                && time_in(facts, lane, code) >= Some(AS_SLOW * slowest_ns)
        };
        facts
            .all_lanes()
            .filter(|&lane| blamed.binary_search(&lane).is_ok() || is_as_slow(lane))
            .collect()
    }

    /// `None` if all that wait are late themselves.
    pub fn compare(&self, facts: &Facts, code: Code, late: &[u32]) -> Option<Comparison> {
        let mut waiting = leaders(&self.by_waiter);
        waiting.retain(|lane| late.binary_search(lane).is_err());
        let is_of_code =
            waiting.iter().chain(late).all(|&lane| time_in(facts, lane, code).is_some());
        let time_ns = |&lane: &u32| match is_of_code {
            true => time_in(facts, lane, code).unwrap_or(0.0),
            false => facts.steps.lanes[lane as usize].useful_ns() as f64,
        };
        let mean = |lanes: &[u32]| lanes.iter().map(time_ns).sum::<f64>() / lanes.len() as f64;
        (!waiting.is_empty()).then(|| Comparison {
            late_ns: mean(late),
            waiting_ns: mean(&waiting),
            is_of_code,
        })
    }

    /// Code that runs often, but causes most of its waiting by being slow once.
    pub fn is_one_off(&self, facts: &Facts, code: Code) -> bool {
        let total =
            facts.steps.lanes[self.culprit as usize].totals.get(&code).copied().unwrap_or_default();
        let (excess_ns, wait_ns) =
            (total.longest_ns - total.ns / total.count.max(1) as i64, self.sum.longest_ns());
        total.count >= 4
            && excess_ns.min(wait_ns) as f64
                >= 0.7 * self.by_waiter.values().copied().fold(0.0, f64::max)
    }
}
