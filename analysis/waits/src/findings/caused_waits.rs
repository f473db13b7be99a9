//! The waiting that a piece of computation causes, and between whom.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_graph::tracks::Code;
use rankscope_graph::{Between, WaitKind};
use rankscope_query::names::{Landmark, Point};

use crate::facts::Facts;
use crate::wait_times::WaitSum;

/// A track that spends this share of the culprit's time in the code is as slow, though it came in earlier.
const AS_SLOW: f64 = 0.9;

#[derive(Default)]
pub struct CausedWaits {
    pub sum: WaitSum,
    /// The track that caused the longest wait.
    pub culprit: u32,
    by_cause: BTreeMap<u32, f64>,
    pub by_waiter: BTreeMap<u32, f64>,
    pub by_place: BTreeMap<(WaitKind, Point), WaitSum>,
}

/// The mean computation of the late tracks and of those that wait for them.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub late_ns: f64,
    pub waiting_ns: f64,
    /// All run the code, and the times are those in it. Otherwise they cover all computation.
    pub is_of_code: bool,
}

pub fn by_code(facts: &Facts) -> BTreeMap<(Code, Between), CausedWaits> {
    let mut all = BTreeMap::<_, CausedWaits>::new();
    let is_startup = |from| facts.names.is(from, Landmark::Start) && facts.meta.begin_ns > 0;
    for (key, sum) in &facts.wait_times {
        let between = key.kind.between();
        // Where threads wait for another rank, their first thread's wait in MPI stands for them.
        let is_echo =
            between != Between::Ranks && facts.rank(key.track) != facts.rank(key.cause.track);
        if is_echo || between.is_with_device() || key.cause.code.from().is_none_or(is_startup) {
            continue;
        }
        let waits = all.entry((key.cause.code, between)).or_default();
        waits.add_sum(sum, key.cause.track);
        *waits.by_cause.entry(key.cause.track).or_default() += sum.ns;
        *waits.by_waiter.entry(key.track).or_default() += sum.ns;
        waits.by_place.entry((key.kind, key.point)).or_default().add(sum);
    }
    all
}

/// The tracks with at least a third of the greatest time.
pub fn leaders(times: &BTreeMap<u32, f64>) -> Vec<u32> {
    let most = times.values().copied().fold(0.0, f64::max);
    times.iter().filter(|(_, ns)| **ns >= most / 3.0).map(|(&track, _)| track).collect()
}

/// A GPU's work counts for all tracks of its rank, since another track waits than the one that does it.
fn time_in(facts: &Facts, track: u32, code: Code) -> Option<f64> {
    if facts.work(code).is_some() {
        let first = facts.streams.partition_point(|&stream| facts.rank(stream) < facts.rank(track));
        let streams = facts.streams[first..]
            .iter()
            .take_while(|&&stream| facts.rank(stream) == facts.rank(track));
        return streams
            .filter_map(|&stream| Some(facts.total(stream, code)?.ns as f64))
            .reduce(|a, b| a + b);
    }
    Some(facts.total(track, code)?.ns as f64)
}

impl CausedWaits {
    /// Without who caused them, which is asked of single codes only.
    pub fn absorb(&mut self, other: &Self) {
        self.add_sum(&other.sum, other.culprit);
        for (&track, ns) in &other.by_waiter {
            *self.by_waiter.entry(track).or_default() += ns;
        }
        for (&place, sum) in &other.by_place {
            self.by_place.entry(place).or_default().add(sum);
        }
    }

    fn add_sum(&mut self, sum: &WaitSum, culprit: u32) {
        if sum.longest_ns() > self.sum.longest_ns() {
            self.culprit = culprit;
        }
        self.sum.add(sum);
    }

    /// Those that wait most. In order.
    pub fn waiters(&self) -> Vec<u32> {
        leaders(&self.by_waiter)
    }

    /// A stream stands for its whole rank.
    pub fn waiters_besides(&self, facts: &Facts, late: &[u32]) -> Vec<u32> {
        let streams = late.iter().filter(|&&track| facts.track(track).lane.stream().is_some());
        let ranks = BTreeSet::from_iter(streams.map(|&track| facts.rank(track)));
        let is_late =
            |track: &u32| late.binary_search(track).is_ok() || ranks.contains(&facts.rank(*track));
        self.waiters().into_iter().filter(|track| !is_late(track)).collect()
    }

    /// The tracks at fault, and those that are as slow and wait for nobody. In order.
    pub fn late(&self, facts: &Facts, code: Code) -> Vec<u32> {
        let (blamed, waiters) = (leaders(&self.by_cause), self.waiters());
        let times = blamed.iter().filter_map(|&track| time_in(facts, track, code));
        let least_ns = AS_SLOW * times.fold(1.0, f64::max);
        let is_late = |track: &u32| {
            let is_as_slow = time_in(facts, *track, code) >= Some(least_ns);
            blamed.binary_search(track).is_ok()
                || (is_as_slow && waiters.binary_search(track).is_err())
        };
        let candidates = if facts.work(code).is_some() { &facts.streams } else { &facts.traced };
        let runs = |track: &u32| {
            facts.total(*track, code).is_some() || blamed.binary_search(track).is_ok()
        };
        candidates.iter().copied().filter(runs).filter(is_late).collect()
    }

    /// `None` if all that wait are late themselves.
    pub fn compare(&self, facts: &Facts, code: Code, late: &[u32]) -> Option<Comparison> {
        let waiting = self.waiters_besides(facts, late);
        let is_of_code =
            waiting.iter().chain(late).all(|&track| time_in(facts, track, code).is_some());
        // A kernel that the others do not run takes them no time.
        let is_of_code = is_of_code || facts.work(code).is_some();
        let time_ns = |&track: &u32| match is_of_code {
            true => time_in(facts, track, code).unwrap_or(0.0),
            false => facts.useful_ns(facts.track(track)) as f64,
        };
        let mean = |tracks: &[u32]| tracks.iter().map(time_ns).sum::<f64>() / tracks.len() as f64;
        let [late_ns, waiting_ns] = [late, &waiting].map(mean);
        (!waiting.is_empty()).then_some(Comparison { late_ns, waiting_ns, is_of_code })
    }

    /// Code that runs often, but causes most of its waiting by being slow once.
    pub fn is_one_off(&self, facts: &Facts, code: Code) -> bool {
        let total = facts.total(self.culprit, code).unwrap_or_default();
        let excess_ns = total.longest_excess_ns();
        let most_waited_ns = self.by_waiter.values().copied().fold(0.0, f64::max);
        total.count >= 4 && excess_ns.min(self.sum.longest_ns()) as f64 >= 0.7 * most_waited_ns
    }
}
