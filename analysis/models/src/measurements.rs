//! The times of all inputs, by test; and the choice among them.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::fit::{LEAST_RANK_COUNTS, MOST_RANK_COUNTS};
use crate::series::rank_counts;
use crate::{CacheLevel, Fit, LeftOut, ModelKind, Options, Point, Refusal, Series, Test, TestKind};

/// Of the best model: above this, the reader is warned.
const POOR_ERROR: f64 = 0.15;
/// Pooled curves that differ by the first factor get a note, and by the second no model.
const DISAGREEMENT: (f64, f64) = (1.25, 1.7);
const OF_STREAM: &str = "Many messages were in flight at once, so the latency here is the gap between \
    two of them, and not the time that one takes. A ping-pong measures that.";
const OF_THREE_RANK_COUNTS: &str =
    "Three numbers of ranks tell the forms of growth apart poorly; measure a fourth.";
const OF_MANY_RANK_COUNTS: &str =
    "Only 32 of the numbers of ranks were fitted, spread evenly from the least to the most.";
const OF_POOR_FIT: &str = "Even the best model fits poorly: look at the plot before you quote it.";

#[derive(Debug, Clone, Default)]
pub struct Measurements {
    /// In the order of the inputs, each with what a reader of its models should know.
    tests: IndexMap<Test, (Series, Vec<String>)>,
    /// By test and number of ranks: whether all times are from one trace, and so of one run.
    is_one_run: FxHashMap<(Test, Option<u32>), bool>,
    /// The levels on which all inputs that know theirs agree.
    caches: Option<Vec<CacheLevel>>,
}

#[derive(Debug, Clone, Default)]
pub struct Request {
    /// By default a ping-pong, or else the first.
    pub test: Option<Test>,
    /// The only number of ranks to use.
    pub ranks: Option<u32>,
    pub options: Options,
}

/// The models of one test.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct TestFit {
    pub test: Test,
    pub kind: TestKind,
    #[serde(flatten)]
    pub fit: Fit,
    /// Measured, but not used.
    pub other_ranks: Vec<u32>,
    pub notes: Vec<String>,
}

impl Measurements {
    pub fn series(&mut self, test: &Test) -> &mut Series {
        &mut self.tests.entry(test.clone()).or_default().0
    }

    pub fn note(&mut self, test: &Test, note: String) {
        let (_, notes) = self.tests.entry(test.clone()).or_default();
        notes.extend((!notes.contains(&note)).then_some(note));
    }

    /// Once for each input that has times of this test on so many ranks. A file may hold many runs.
    pub(crate) fn count_input(&mut self, test: &Test, ranks: Option<u32>, is_trace: bool) {
        let is_one_run = self.is_one_run.entry((test.clone(), ranks));
        is_one_run.and_modify(|is_one_run| *is_one_run = false).or_insert(is_trace);
    }

    pub fn agree_on_caches(&mut self, caches: &[CacheLevel]) {
        self.caches.get_or_insert_with(|| caches.to_vec()).retain(|cache| caches.contains(cache));
    }

    pub fn points(&self, test: &Test) -> Vec<Point> {
        self.tests.get(test).map(|(series, _)| series.points()).unwrap_or_default()
    }

    /// Those with any time, in the order of the inputs.
    pub fn tests(&self) -> Vec<Test> {
        let timed = self.tests.iter().filter(|(_, (series, _))| !series.is_empty());
        timed.map(|(test, _)| test.clone()).collect()
    }

    /// The test that a request without a name is for.
    pub fn default_test(&self) -> Option<Test> {
        self.tests().into_iter().min_by_key(|test| match test.kind() {
            TestKind::Message => 0,
            TestKind::Collective | TestKind::Other => 1 + u8::from(test.is_barrier()),
            TestKind::Stream => 2,
        })
    }

    pub fn fit(&self, request: &Request) -> Result<TestFit, Refusal> {
        let test = request.test.clone().or(self.default_test()).ok_or(Refusal::NoMeasurements)?;
        let tests = self.tests();
        if !tests.contains(&test) && !tests.is_empty() {
            return Err(Refusal::NoSuchTest { name: test, tests: Test::list(&tests) });
        }
        let (mut series, mut notes) = self.tests.get(&test).cloned().unwrap_or_default();
        let kind = test.kind();
        let mut points = series.points();
        if kind == TestKind::Collective && points.iter().any(|point| point.bytes > 0) {
            // An empty collective returns at once.
            points.retain(|point| point.bytes > 0);
        }
        let counts = rank_counts(&points);
        let is_pairwise = matches!(kind, TestKind::Message | TestKind::Stream);
        let only = pick_ranks(kind, &counts, request)?;
        let is_unstated = |point: &Point| point.ranks.is_none() && !counts.is_empty();
        if is_pairwise && only == Some(2) {
            series.assume_ranks(2);
            points = series.points();
        } else if points.iter().any(is_unstated) {
            notes.push("Rows that state no number of ranks are left out.".to_owned());
        }
        points.retain(|point| !is_unstated(point) && only.is_none_or(|_| point.ranks == only));

        if test.route().is_none() {
            let mut used = BTreeSet::from_iter(points.iter().map(|point| point.ranks));
            used.retain(|&ranks| self.is_one_run.get(&(test.clone(), ranks)) != Some(&true));
            match used.into_iter().map(|ranks| series.disagreement(ranks)).fold(1.0, f64::max) {
                factor if factor > DISAGREEMENT.1 => return Err(Refusal::Mixed { factor }),
                factor if factor > DISAGREEMENT.0 => {
                    notes.push(format!("Runs were pooled that differ by a factor of {factor:.2}."))
                }
                _ => {}
            }
        }
        let why_no_growth = match counts.len() {
            _ if is_pairwise => Refusal::NotCollective,
            LEAST_RANK_COUNTS.. => Refusal::FewRankCounts { counts: Vec::from_iter(only) },
            _ => Refusal::FewRankCounts { counts: counts.clone() },
        };
        let has_growth = only.is_none() && !counts.is_empty();
        if !has_growth && request.options.model == Some(ModelKind::XuHwang) {
            return Err(why_no_growth);
        }
        let caches = self.caches.clone().unwrap_or_default();
        let mut fit = Fit::of(points, &Options { caches, ..request.options.clone() })?;
        // A model that was never in question needs no excuse.
        fit.left_out.retain_mut(|model| match model.name {
            ModelKind::XuHwang if is_pairwise || request.ranks.is_some() => false,
            ModelKind::XuHwang if !has_growth => {
                *model = LeftOut::new(model.name, &why_no_growth);
                true
            }
            name => !(name == ModelKind::Hockney && has_growth),
        });
        let is_beyond = fit.ranks > counts.last().copied();
        let warnings = [
            (kind == TestKind::Stream).then_some(OF_STREAM),
            (has_growth && counts.len() == LEAST_RANK_COUNTS && is_beyond)
                .then_some(OF_THREE_RANK_COUNTS),
            (has_growth && counts.len() > MOST_RANK_COUNTS).then_some(OF_MANY_RANK_COUNTS),
            (fit.best_model().holdout_error > POOR_ERROR).then_some(OF_POOR_FIT),
        ];
        notes.extend(warnings.into_iter().flatten().map(str::to_owned));
        let mut other_ranks = counts;
        other_ranks.retain(|&ranks| only.is_some_and(|only| only != ranks));
        Ok(TestFit { test, kind, fit, other_ranks, notes })
    }
}

/// The one number of ranks to fit, or `None` for all of them.
fn pick_ranks(kind: TestKind, counts: &[u32], request: &Request) -> Result<Option<u32>, Refusal> {
    let asked = request.options.at.and_then(|at| at.ranks);
    let measured = asked.filter(|ranks| counts.contains(ranks));
    let only = match request.ranks {
        Some(ranks) if !counts.contains(&ranks) => {
            return Err(Refusal::NoSuchRanks { ranks, counts: counts.to_vec() });
        }
        Some(ranks) => Some(ranks),
        None if matches!(kind, TestKind::Message | TestKind::Stream) => {
            return Ok(measured.or(counts.first().copied()));
        }
        None if counts.len() >= LEAST_RANK_COUNTS => return Ok(None),
        None => measured.or(counts.last().copied()),
    };
    if asked.is_some() && asked != only && (kind == TestKind::Collective || only.is_some()) {
        let counts = request.ranks.map_or(counts.to_vec(), |ranks| vec![ranks]);
        return Err(Refusal::FewRankCounts { counts });
    }
    Ok(only)
}
