//! The time that file access takes in each computation, and on each track.

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;
use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::rows::Io;
use rankscope_trace::{CallTree, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::Facts;
use crate::inside::{Passed, Threads, USUAL_PERIOD_NS, walk, walk_samples};

/// A long row is cut into pieces, since it may reach over several steps or out of the selection.
const PIECE_NS: i64 = 1_000_000;
const MOST_PIECES: i64 = 64;
/// With this many samples, their share of the exact time says more than their sum.
const MANY_SAMPLES: f64 = 10.0;

#[derive(Default)]
pub struct Costs {
    pub on_path: BTreeMap<Code, f64>,
    /// Over all tracks.
    pub in_all: BTreeMap<Code, f64>,
    pub by_track: BTreeMap<u32, f64>,
    /// The step on the critical path that has most: its time, its track, and when it was.
    pub longest: Option<(f64, u32, Window)>,
}

/// Of a track's steps with one code, on the critical path or off it.
#[derive(Default)]
struct Sampled {
    ns: f64,
    samples: f64,
    sampled_ns: f64,
    serving_ns: f64,
}

impl Costs {
    /// Inside the operations, which is exact.
    pub fn of_operations(facts: &Facts, on_path: &[Mask]) -> Result<Self, TraceError> {
        let place = |threads: &Threads, row: &Io, placed: &mut Vec<_>| {
            let Some(track) = threads.track(row.rank, row.thread).filter(|_| !row.in_mpi) else {
                return;
            };
            let span_ns = row.end_ns().saturating_sub(row.start_ns).max(0);
            let pieces = (span_ns / PIECE_NS).clamp(1, MOST_PIECES);
            let times =
                (0..pieces).map(|piece| row.start_ns + span_ns / (2 * pieces) * (2 * piece + 1));
            let selected = times.filter(|&ns| facts.real_mask(track).touches(ns, ns));
            placed.extend(selected.map(|ns| (track, ns, row.duration_ns as f64 / pieces as f64)));
        };
        let mut costs = Self::default();
        walk(facts, &facts.traced, place, |step| {
            if !step.found.is_empty() {
                let real_ns: f64 = step.found.iter().map(|found| found.1).sum();
                let ns = real_ns * step.ns() as f64 / step.real_ns().max(1) as f64;
                let is_on_path = step.lies_in(&on_path[step.track as usize]);
                costs.add((step.track, step.code, is_on_path), ns);
                costs.see(step, f64::from(is_on_path) * ns);
            }
        })?;
        Ok(costs)
    }

    /// In the sampled `frames`, which include the operations.
    pub fn of_samples(
        facts: &Facts,
        (tree, frames): (&CallTree, &FxHashSet<u32>),
        on_path: &[Mask],
    ) -> Result<Self, TraceError> {
        let mut costs = Self::default();
        // Of one rank at a time.
        let (mut sums, mut rank) = (FxHashMap::<_, Sampled>::default(), None);
        walk_samples(facts, tree, &facts.traced, |step| {
            if rank.replace(facts.rank(step.track)) != Some(facts.rank(step.track)) {
                sums.drain().for_each(|(key, sum)| costs.add(key, sum.estimate_ns()));
            }
            let is_on_path = step.lies_in(&on_path[step.track as usize]);
            let sum = sums.entry((step.track, step.code, is_on_path)).or_default();
            let before_ns = sum.serving_ns;
            sum.ns += step.ns() as f64;
            for sample in step.computing() {
                sum.samples += 1.0;
                sum.sampled_ns += sample.duration_ns as f64;
                sum.serving_ns +=
                    f64::from(frames.contains(&sample.frame)) * sample.duration_ns as f64;
            }
            costs.see(step, f64::from(is_on_path) * (sum.serving_ns - before_ns));
        })?;
        sums.drain().for_each(|(key, sum)| costs.add(key, sum.estimate_ns()));
        Ok(costs)
    }

    fn add(&mut self, (track, code, is_on_path): (u32, Code, bool), ns: f64) {
        if ns > 0.0 {
            *self.on_path.entry(code).or_default() += f64::from(is_on_path) * ns;
            *self.in_all.entry(code).or_default() += ns;
            *self.by_track.entry(track).or_default() += ns;
        }
    }

    fn see<T>(&mut self, step: &Passed<T>, ns: f64) {
        if ns > self.longest.map_or(0.0, |longest| longest.0) {
            self.longest = Some((ns, step.track, step.during()));
        }
    }

    pub fn on_path_ns(&self) -> f64 {
        self.on_path.values().sum()
    }

    /// Whether these sampled costs exceed the exact ones by over two standard errors.
    pub fn exceed(&self, exact: &Self, runtime_ns: i64) -> bool {
        let rest = (1.0 - exact.on_path_ns() / runtime_ns.max(1) as f64).max(0.0);
        let error_ns = (USUAL_PERIOD_NS * exact.on_path_ns() * rest).sqrt();
        self.on_path_ns() > exact.on_path_ns() + 2.0 * error_ns
    }
}

impl Sampled {
    fn estimate_ns(&self) -> f64 {
        match self.samples >= MANY_SAMPLES {
            true => self.ns * self.serving_ns / self.sampled_ns,
            false => self.serving_ns,
        }
    }
}
