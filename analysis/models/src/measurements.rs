//! The times of all inputs, by test; and the choice among them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::fit::LEAST_RANK_COUNTS;
use crate::samples::rank_counts;
use crate::{
    CacheLevel, Fit, LeftOut, ModelKind, Options, Point, Samples, Test, TestKind, Unsupported,
};

/// Of the best model: above this, the reader is warned.
const POOR_ERROR: f64 = 0.15;
/// Pooled curves that differ by the first factor get a note, and by the second no model.
const DISAGREEMENT: (f64, f64) = (1.25, 1.7);
const LISTED_TESTS: usize = 60;

#[derive(Debug, Clone, Default)]
pub struct Measurements {
    /// Each with its place in the inputs.
    tests: BTreeMap<Test, (usize, Samples)>,
    /// What a reader of each test's models should know.
    notes: BTreeMap<Test, Vec<String>>,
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

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no test `{name}`, but only {tests}")]
    NoSuchTest { name: Test, tests: String },
    #[error("nothing was measured on {ranks} ranks, but only on {counts:?}")]
    NoSuchRanks { ranks: u32, counts: Vec<u32> },
    #[error(transparent)]
    Unsupported(#[from] Unsupported),
}

impl Refusal {
    pub fn advice(&self) -> String {
        match self {
            Self::NoSuchTest { .. } => "name one of those, or leave --test out".to_owned(),
            Self::NoSuchRanks { .. } => "name one of those, or leave --ranks out".to_owned(),
            Self::Unsupported(reason) => reason.advice(),
        }
    }
}

impl Measurements {
    pub fn samples(&mut self, test: &Test) -> &mut Samples {
        let place = self.tests.len();
        &mut self.tests.entry(test.clone()).or_insert_with(|| (place, Samples::default())).1
    }

    pub fn note(&mut self, test: &Test, note: String) {
        let notes = self.notes.entry(test.clone()).or_default();
        notes.extend((!notes.contains(&note)).then_some(note));
    }

    pub fn agree_on_caches(&mut self, caches: &[CacheLevel]) {
        self.caches.get_or_insert_with(|| caches.to_vec()).retain(|it| caches.contains(it));
    }

    pub fn points(&self, test: &Test) -> Vec<Point> {
        self.tests.get(test).map(|(_, samples)| samples.points()).unwrap_or_default()
    }

    /// Those with any time, in the order of the inputs.
    pub fn tests(&self) -> Vec<&Test> {
        let mut tests: Vec<_> = self.tests.iter().filter(|(_, it)| it.1.count() > 0).collect();
        tests.sort_by_key(|(_, (place, _))| place);
        tests.into_iter().map(|(test, _)| test).collect()
    }

    /// The test that a request without a name is for.
    pub fn default_test(&self) -> Option<&Test> {
        let order = |test: &&Test| match test.kind() {
            TestKind::Message => 0,
            TestKind::Collective | TestKind::Other => 1 + u8::from(test.is_barrier()),
            TestKind::Stream => 2,
        };
        self.tests().into_iter().min_by_key(order)
    }

    pub fn fit(&self, request: &Request) -> Result<TestFit, Refusal> {
        let tests = self.tests();
        let test = match &request.test {
            Some(name) if !tests.contains(&name) && !tests.is_empty() => {
                let names: Vec<_> = tests.iter().take(LISTED_TESTS).map(|it| it.name()).collect();
                return Err(Refusal::NoSuchTest { name: name.clone(), tests: names.join(", ") });
            }
            named => named.as_ref().or(self.default_test()).ok_or(Unsupported::NoSamples)?,
        };
        let (kind, mut points) = (test.kind(), self.points(test));
        let mut notes = self.notes.get(test).cloned().unwrap_or_default();
        if kind == TestKind::Collective && points.iter().any(|point| point.bytes > 0) {
            // An empty collective returns at once.
            points.retain(|point| point.bytes > 0);
        }
        let counts = rank_counts(&points);
        let is_pairwise = matches!(kind, TestKind::Message | TestKind::Stream);
        let only = pick_ranks(kind, &counts, request)?;
        let is_unstated = |point: &Point| point.ranks.is_none() && !counts.is_empty();
        let mut samples = self.tests.get(test).map(|it| it.1.clone()).unwrap_or_default();
        if is_pairwise && only == Some(2) {
            samples.assume_ranks(2);
            points = samples.points();
        } else if points.iter().any(is_unstated) {
            notes.push("Rows that state no number of ranks are left out.".to_owned());
        }
        points.retain(|point| !is_unstated(point) && only.is_none_or(|_| point.ranks == only));

        if !test.is_route() {
            let used = BTreeSet::from_iter(points.iter().map(|point| point.ranks));
            let factor =
                used.into_iter().map(|ranks| samples.disagreement(ranks)).fold(1.0, f64::max);
            if factor > DISAGREEMENT.1 {
                return Err(Unsupported::Mixed { factor }.into());
            }
            notes.extend(
                (factor > DISAGREEMENT.0)
                    .then(|| format!("Runs were pooled that differ by a factor of {factor:.2}.")),
            );
        }
        let about_ranks = match is_pairwise {
            true => Unsupported::NotCollective,
            false if counts.len() >= LEAST_RANK_COUNTS => {
                Unsupported::FewRankCounts { counts: Vec::from_iter(only) }
            }
            false => Unsupported::FewRankCounts { counts: counts.clone() },
        };
        let has_growth = only.is_none() && !counts.is_empty();
        if !has_growth && request.options.model == Some(ModelKind::XuHwang) {
            return Err(about_ranks.into());
        }
        let caches = self.caches.clone().unwrap_or_default();
        let mut fit = crate::fit(points, &Options { caches, ..request.options.clone() })?;
        // A model that was never in question needs no excuse.
        let is_moot = |name| match name {
            ModelKind::XuHwang => is_pairwise || request.ranks.is_some(),
            ModelKind::Hockney => has_growth,
            _ => false,
        };
        fit.left_out.retain(|model| !is_moot(model.name));
        for model in
            fit.left_out.iter_mut().filter(|it| it.name == ModelKind::XuHwang && !has_growth)
        {
            *model = LeftOut::new(model.name, &about_ranks);
        }
        if kind == TestKind::Stream {
            notes.push(
                "Many messages were in flight at once, so the latency here is the gap between two \
                 of them, and not the time that one takes. A ping-pong measures that."
                    .to_owned(),
            );
        }
        if has_growth && counts.len() == LEAST_RANK_COUNTS && fit.ranks > counts.last().copied() {
            notes.push(
                "Three numbers of ranks tell the forms of growth apart poorly; measure a fourth."
                    .to_owned(),
            );
        }
        if fit.best_model().holdout_error > POOR_ERROR {
            notes.push(
                "Even the best model fits poorly: look at the plot before you quote it.".to_owned(),
            );
        }
        let other_ranks =
            counts.into_iter().filter(|&it| only.is_some_and(|only| only != it)).collect();
        Ok(TestFit { test: test.clone(), kind, fit, other_ranks, notes })
    }
}

/// The one number of ranks to fit, or `None` for all of them.
fn pick_ranks(kind: TestKind, counts: &[u32], request: &Request) -> Result<Option<u32>, Refusal> {
    let asked = request.options.at.and_then(|at| at.ranks);
    let only = match request.ranks {
        Some(ranks) if !counts.contains(&ranks) => {
            return Err(Refusal::NoSuchRanks { ranks, counts: counts.to_vec() });
        }
        Some(ranks) => Some(ranks),
        None if matches!(kind, TestKind::Message | TestKind::Stream) => {
            return Ok(asked.filter(|it| counts.contains(it)).or(counts.first().copied()));
        }
        None if counts.len() >= LEAST_RANK_COUNTS => return Ok(None),
        None => asked.filter(|it| counts.contains(it)).or(counts.last().copied()),
    };
    if asked.is_some() && asked != only && (kind == TestKind::Collective || only.is_some()) {
        let counts = request.ranks.map_or(counts.to_vec(), |ranks| vec![ranks]);
        return Err(Unsupported::FewRankCounts { counts }.into());
    }
    Ok(only)
}
