//! Time by function of the program.

use std::cmp::Reverse;

use rankscope_text::paths::base_name;
use rankscope_trace::rows::{Frame, FrameKind};
use rankscope_trace::{CallTree, Name, Rank};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Sampling;
use super::lines::LineRow;
use super::samples::ByFrame;
use super::weight::Weights;
use crate::spread::{Extremes, Spread};

/// Times are sums over the ranks and their threads. Only those that say so are of blocked threads.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CodeRow {
    pub function: Name,
    /// Its file's name, without the folder.
    pub module: &'static str,
    /// Its costliest.
    pub line: Option<String>,
    /// Where its costliest call path enters its module.
    pub caller: Option<Name>,
    pub self_s: f64,
    /// The standard error of `self_s`, and the number of samples that it rests on.
    pub error_s: f64,
    pub samples: u64,
    /// With all that it calls, MPI included. Recursion counts once.
    pub total_s: f64,
    /// Of `total_s`.
    #[serde(flatten)]
    pub spread: Spread,
    /// Chance does not explain the distance from `min_s` to `max_s`.
    pub uneven: bool,
    pub self_blocked_s: f64,
    pub blocked_s: f64,
    /// Of `blocked_s`.
    pub blocked_by_rank: Spread,
    #[serde(skip)]
    pub own: Weights,
}

struct Function<'a> {
    first: &'a Frame,
    total: Weights,
    running: Extremes,
    blocked: Extremes,
}

/// Sums for each function, however many lines and callers it has.
pub struct Functions<'a> {
    tree: &'a CallTree,
    all: Vec<Function<'a>>,
    /// For each frame, its function's place in `all`.
    numbers: Vec<usize>,
}

impl<'a> Functions<'a> {
    pub fn of(tree: &'a CallTree) -> Self {
        let (mut all, mut known) = (Vec::new(), FxHashMap::default());
        let number = |first: &'a Frame| {
            // Python's functions are named within their file.
            let file = first.file.filter(|_| first.kind == FrameKind::Python);
            let key = (first.function, first.module, file, first.kind == FrameKind::Mpi);
            *known.entry(key).or_insert_with(|| {
                let (total, running, blocked) = Default::default();
                all.push(Function { first, total, running, blocked });
                all.len() - 1
            })
        };
        let numbers = tree.frames().iter().map(number).collect();
        Self { tree, all, numbers }
    }

    pub fn number(&self, frame: &Frame) -> usize {
        self.numbers[frame.frame as usize]
    }

    pub fn add(&mut self, rank: Rank, sums: &ByFrame) {
        // Each with the last path that counted for it.
        let mut totals = FxHashMap::<usize, (Weights, Option<u32>)>::default();
        for (&innermost, &weights) in sums {
            for frame in self.tree.path(innermost) {
                let (total, last) = totals.entry(self.number(frame)).or_default();
                if last.replace(innermost) != Some(innermost) {
                    *total += weights;
                }
            }
        }
        for (number, (total, _)) in totals {
            let function = &mut self.all[number];
            function.total += total;
            function.running.add(rank, total.running.ns);
            function.blocked.add(rank, total.blocked.ns);
        }
    }

    pub fn rows(&self, by_frame: &[Weights], lines: &[LineRow], of: &Sampling) -> Vec<CodeRow> {
        let mut own = vec![Weights::default(); self.all.len()];
        let mut costliest = Vec::from_iter(self.all.iter().map(|function| (0, function.first)));
        for (frame, &weights) in self.tree.frames().iter().zip(by_frame) {
            let number = self.number(frame);
            own[number] += weights;
            if weights.both().ns > costliest[number].0 {
                costliest[number] = (weights.both().ns, frame);
            }
        }
        let mut best_lines = vec![None::<&LineRow>; self.all.len()];
        for line in lines {
            let best = &mut best_lines[line.function];
            if best.is_none_or(|best| best.cost() < line.cost()) {
                *best = Some(line);
            }
        }
        // The range of so many draws grows with their number.
        let range_errors = 2.0 + 2.0 * (2.0 * (of.ranks.max(1) as f64).ln()).sqrt();
        let row = |(number, function): (usize, &Function)| {
            let (Function { first, total, .. }, own) = (function, own[number]);
            let spread = function.running.among(of.ranks);
            let rank_error_s = total.running.error_s(of.all.running, of.ranks);
            let mut callers = self.tree.path(costliest[number].1.frame).filter(is_code);
            CodeRow {
                function: first.function,
                module: base_name(first.module.as_str()),
                line: best_lines[number].map(LineRow::location),
                caller: callers.find(|outer| outer.module != first.module).map(|it| it.function),
                self_s: own.running.time_s(),
                error_s: own.running.estimate(of.all.running).error_s,
                samples: own.running.samples,
                total_s: total.running.time_s(),
                spread,
                uneven: spread.max_s - spread.min_s > range_errors * rank_error_s,
                self_blocked_s: own.blocked.time_s(),
                blocked_s: total.blocked.time_s(),
                blocked_by_rank: function.blocked.among(of.ranks),
                own,
            }
        };
        let mut seen =
            Vec::from_iter(self.all.iter().enumerate().filter(|(_, function)| {
                function.total.both().samples > 0 && is_code(&function.first)
            }));
        seen.sort_by_key(|&(number, Function { first, total, .. })| {
            (Reverse((own[number].running.ns, total.both().ns)), first.function)
        });
        seen.into_iter().map(row).collect()
    }
}

fn is_code(frame: &&Frame) -> bool {
    !matches!(frame.kind, FrameKind::Mpi | FrameKind::Unknown)
}
