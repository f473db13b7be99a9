//! The function, the line and the region that make the difference between two sets of stretches.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use rankscope_trace::rows::{Frame, FrameKind};
use rankscope_trace::{CallTree, Name, TraceError};
use rustc_hash::FxHashSet;

use super::place::{Called, Place, is_openmp_runtime};
use super::stretches::Stretches;
use super::tally::Tally;
use crate::facts::Facts;
use crate::path::CriticalPath;

/// How often chance alone may name a function.
const RISK: f64 = 0.01;
/// In standard errors. A line is chosen only within a function that has passed that test.
const LINE_SCORE: f64 = 1.65;
const LEAST_SAMPLES: f64 = 4.5;
const MOST: f64 = 0.5;
/// Of the difference: a lesser part is not worth a line.
const NOTABLE: f64 = 0.15;
/// Of a function's time. A caller with less says more than the function alone.
const NARROWER: f64 = 0.75;

pub struct Difference {
    /// The innermost function that holds most of it.
    pub main: Option<Part>,
    /// Others, the largest first.
    pub lesser: Vec<Part>,
    /// The innermost of the user's regions that holds most of it.
    pub region: Option<Name>,
}

pub struct Part {
    pub place: Place,
    /// Its time on the late side, and on the other.
    pub times_ns: [f64; 2],
    pub is_asleep: bool,
}

type Function = (Name, Name);

fn function(frame: &Frame) -> Function {
    (frame.function, frame.module)
}

/// The time of some samples on each side.
#[derive(Clone, Copy, Default)]
struct Sum([f64; 2]);

impl Sum {
    fn add(&mut self, other: Self) {
        self.0 = [0, 1].map(|side| self.0[side] + other.0[side]);
    }
}

struct SampledPath<'a> {
    /// Outermost first.
    frames: Vec<&'a Frame>,
    is_blocked: bool,
    sum: Sum,
}

struct Comparison<'a> {
    sides: &'a [Tally; 2],
    paths: Vec<SampledPath<'a>>,
    whole_ns: f64,
}

impl Difference {
    /// Samples in the frames that come with the tree belong to another finding.
    pub fn of(
        facts: &Facts,
        frames @ (tree, _): (&CallTree, &FxHashSet<u32>),
        path: &CriticalPath,
        stretches: &Stretches,
    ) -> Result<Self, TraceError> {
        let sides = stretches.tally(facts, frames, path)?;
        let comparison = Comparison::new(tree, &sides, stretches.least_ns);
        let (main, lesser) = comparison.parts();
        Ok(Self { main, lesser, region: comparison.region() })
    }
}

/// The score in standard errors that the best of so many tests passes by chance at our risk.
fn least_score(tests: usize) -> f64 {
    let twice_log = 2.0 * (tests.max(1) as f64 / RISK).ln();
    (twice_log - (TAU * twice_log).ln()).sqrt()
}

impl<'a> Comparison<'a> {
    fn new(tree: &'a CallTree, sides: &'a [Tally; 2], least_ns: f64) -> Self {
        let mut sums = BTreeMap::<_, Sum>::new();
        for (side, tally) in sides.iter().enumerate() {
            tally.frames.iter().for_each(|(&key, &ns)| sums.entry(key).or_default().0[side] = ns);
        }
        let paths = sums.into_iter().map(|((frame, is_blocked), sum)| {
            let mut frames = Vec::from_iter(tree.path(frame));
            frames.reverse();
            SampledPath { frames, is_blocked, sum }
        });
        let [late_ns, others_ns] = sides.each_ref().map(|side| side.scale * side.ns);
        Self { sides, paths: paths.collect(), whole_ns: least_ns.max(late_ns - others_ns) }
    }

    fn times_ns(&self, sum: Sum) -> [f64; 2] {
        [0, 1].map(|side| self.sides[side].estimate(sum.0[side]).ns)
    }

    fn excess_ns(&self, sum: Sum) -> f64 {
        let [late_ns, others_ns] = self.times_ns(sum);
        late_ns - others_ns
    }

    fn error_ns(&self, sum: Sum) -> f64 {
        (0..2).map(|side| self.sides[side].estimate(sum.0[side]).variance).sum::<f64>().sqrt()
    }

    fn holds_most(&self, sum: Sum) -> bool {
        self.excess_ns(sum) - self.error_ns(sum) > MOST * self.whole_ns
    }

    fn is_notable(&self, sum: Sum) -> bool {
        self.excess_ns(sum) >= NOTABLE * self.whole_ns
    }

    /// Adds up the paths that have a key.
    fn sums<K: Ord>(&self, key: impl Fn(&SampledPath<'a>) -> Option<K>) -> BTreeMap<K, Sum> {
        let mut sums = BTreeMap::<_, Sum>::new();
        for path in &self.paths {
            key(path).into_iter().for_each(|key| sums.entry(key).or_default().add(path.sum));
        }
        sums
    }

    fn largest<K>(&self, sums: BTreeMap<K, Sum>) -> Option<(K, Sum)> {
        sums.into_iter().max_by(|a, b| self.excess_ns(a.1).total_cmp(&self.excess_ns(b.1)))
    }

    /// Those whose excess chance does not explain, with all that they call. The innermost first.
    fn uneven_functions(&self) -> Vec<(Function, Sum)> {
        // Each with its depth, weighted by the late side's time.
        let mut all = BTreeMap::<Function, (Sum, f64)>::new();
        for SampledPath { frames, sum, .. } in &self.paths {
            let mut seen = FxHashSet::default();
            // OpenMP's runtime calls the bodies of all regions, and is not to blame for them.
            let last_own = frames.iter().rposition(|frame| !is_openmp_runtime(&frame.module));
            for (depth, frame) in frames.iter().enumerate() {
                let passes_on = Some(depth) < last_own && is_openmp_runtime(&frame.module);
                if frame.kind != FrameKind::Unknown && !passes_on && seen.insert(function(frame)) {
                    let (total, depths) = all.entry(function(frame)).or_default();
                    total.add(*sum);
                    *depths += depth as f64 * sum.0[0];
                }
            }
        }
        all.retain(|_, (sum, _)| self.sides[0].samples(sum.0[0]) >= LEAST_SAMPLES);
        let score = least_score(all.len());
        all.retain(|_, (sum, _)| self.excess_ns(*sum) > score * self.error_ns(*sum));
        let mut uneven = Vec::from_iter(all);
        let depth = |(_, (sum, depths)): &(Function, (Sum, f64))| depths / sum.0[0];
        uneven.sort_by(|a, b| depth(b).total_cmp(&depth(a)));
        uneven.into_iter().map(|(function, (sum, _))| (function, sum)).collect()
    }

    fn parts(&self) -> (Option<Part>, Vec<Part>) {
        let (most, rest): (Vec<_>, Vec<_>) =
            self.uneven_functions().into_iter().partition(|&(_, sum)| self.holds_most(sum));
        let main = most.first().and_then(|&(function, sum)| {
            // That the delay lies somewhere below `main` is no news.
            let own = self.sums(|path| path.frames.last().map(|frame| self::function(frame)));
            let is_own = own.get(&function).is_some_and(|&sum| self.holds_most(sum));
            self.part(function, sum, &most).filter(|part| is_own || part.place.path.len() > 1)
        });
        let uneven = [&rest[..], &most].concat();
        let mut named = Vec::from_iter(main.as_ref().and(most.first()).map(|main| main.0));
        let mut lesser = Vec::<Part>::new();
        for &(function, sum) in rest.iter().filter(|other| self.is_notable(other.1)) {
            // Without the callees that are named already.
            let own = self.sums(|path| {
                let inwards = path.frames.iter().rev().map(|frame| self::function(frame));
                let mut below = inwards.take_while(|inner| !named.contains(inner));
                below.any(|inner| inner == function).then_some(())
            });
            if own.get(&()).is_some_and(|&own| self.is_notable(own)) {
                lesser.extend(self.part(function, sum, &uneven));
                named.push(function);
            }
        }
        let excess_ns = |part: &Part| part.times_ns[0] - part.times_ns[1];
        lesser.sort_by(|a, b| excess_ns(b).total_cmp(&excess_ns(a)));
        (main, lesser)
    }

    /// `uneven` are the callers that may be named with it.
    fn part(&self, named: Function, sum: Sum, uneven: &[(Function, Sum)]) -> Option<Part> {
        let depth = |path: &SampledPath| path.frames.iter().position(|at| function(at) == named);
        let (path, _) = self.largest(self.sums(|path| {
            Some(Vec::from_iter(path.frames[..=depth(path)?].iter().map(|frame| function(frame))))
        }))?;
        let asleep = self.sums(|path| depth(path).and(path.is_blocked.then_some(())));
        let asleep_ns = asleep.get(&()).map_or(0.0, |&sum| self.excess_ns(sum));
        let is_uneven = |caller: &&Function| uneven.iter().any(|other| other.0 == **caller);
        let callers = path.iter().rev().skip(1).filter(is_uneven);
        let callers = callers.filter_map(|&caller| self.called(caller));
        let is_narrower = |(caller, of_caller): &(Function, Sum)| {
            path.contains(caller) && of_caller.0[0] < NARROWER * sum.0[0]
        };
        let is_shared = uneven.iter().any(is_narrower);
        let names = path.iter().map(|function| function.0).collect();
        Some(Part {
            place: Place::new(self.called(named)?, callers, is_shared, names),
            times_ns: self.times_ns(sum),
            is_asleep: asleep_ns > MOST * self.excess_ns(sum),
        })
    }

    /// With the line that differs most.
    fn called(&self, named: Function) -> Option<Called> {
        let frame_of = |path: &SampledPath<'a>| {
            path.frames.iter().copied().rfind(|frame| function(frame) == named)
        };
        let frame = self.paths.iter().find_map(frame_of)?;
        let lines = self.sums(|path| frame_of(path).and_then(|frame| frame.file.zip(frame.line)));
        let has_lines = !lines.is_empty();
        let line = self.largest(lines);
        let line = line.filter(|&(_, sum)| self.excess_ns(sum) > LINE_SCORE * self.error_ns(sum));
        Some(Called { line: line.map(|(line, _)| line), has_lines, ..Called::from(frame) })
    }

    /// A region's times are exact.
    fn region(&self) -> Option<Name> {
        let [late, others] = self.sides;
        let holds_most = |&(name, ns): &(&Name, &f64)| {
            let others_ns = others.scale * others.regions.get(name).unwrap_or(&0.0);
            late.scale * ns - others_ns > MOST * self.whole_ns
        };
        let regions = late.regions.iter().filter(holds_most);
        regions.min_by(|a, b| a.1.total_cmp(b.1).then(a.0.cmp(b.0))).map(|(&name, _)| name)
    }
}
