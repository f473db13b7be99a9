//! Fits every model to one series, and names the best.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::estimate::{Curve, Data, Split, holdout};
use crate::model::Candidate;
use crate::samples::rank_counts;
use crate::support::{check_sizes, check_terms};
use crate::{At, CacheLevel, Model, ModelKind, Point, Unsupported};

/// Two to fit a growth, and one to choose it.
pub(crate) const LEAST_RANK_COUNTS: usize = 3;
const MOST_POINTS: usize = 20_000;
/// Hold-out errors that differ by less are equal but for rounding.
const TIE: f64 = 1e-4;
/// A median is blind to a range of sizes that a model misses. So a model cannot be the best if its
/// mean error is this many times that of a more flexible one.
const MEAN_FACTOR: f64 = 1.25;
const WORST_ERROR: f64 = 0.5;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Where Gunawan-Cai may split. If none of them serves, the split is fitted.
    pub caches: Vec<CacheLevel>,
    /// Where it must split.
    pub split_bytes: Option<u64>,
    /// The only model to fit.
    pub model: Option<ModelKind>,
    pub at: Option<At>,
}

/// It has at least one model and three points.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fit {
    pub best: ModelKind,
    pub samples: u64,
    /// Those that the segments are for.
    pub ranks: Option<u32>,
    pub models: Vec<Model>,
    pub left_out: Vec<LeftOut>,
    pub cache_trials: Vec<CacheTrial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Prediction>,
    pub points: Vec<Point>,
}

/// A model that the samples cannot support.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct LeftOut {
    pub name: ModelKind,
    pub reason: String,
    pub advice: String,
}

/// What came of splitting at one cache level: an error, or the reason why there is none.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CacheTrial {
    #[serde(flatten)]
    pub cache: CacheLevel,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mean_holdout_error: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// What [`Model::predicted_s`] is for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Prediction {
    #[serde(flatten)]
    pub at: At,
    /// The size or the number of ranks lies outside the measured ones.
    pub extrapolated: bool,
}

impl LeftOut {
    pub(crate) fn new(name: ModelKind, reason: &Unsupported) -> Self {
        Self { name, reason: reason.to_string(), advice: reason.advice() }
    }
}

/// `points` rise in size, and are for one number of ranks or for three or more. It fails, with
/// the reason of the simplest model, if they support none.
pub fn fit(points: Vec<Point>, options: &Options) -> Result<Fit, Unsupported> {
    if points.len() > MOST_POINTS {
        return Err(Unsupported::TooManyPoints { found: points.len(), limit: MOST_POINTS });
    }
    let mut fitter = Fitter {
        points: &points,
        data: Data::of(&points),
        counts: rank_counts(&points),
        options,
        cache_trials: Vec::new(),
    };
    let asked = options.at.and_then(|at| at.ranks).filter(|_| fitter.counts.len() > 1);
    let ranks = asked.or(fitter.counts.last().copied());
    let (mut models, mut failures) = (Vec::new(), Vec::new());
    for name in ModelKind::ALL.into_iter().filter(|&it| options.model.is_none_or(|only| only == it))
    {
        match fitter.candidate(name) {
            Ok(candidate) => {
                let bytes = options.at.map(|at| at.bytes);
                models.push(Model::new(candidate, &fitter.data, ranks.unwrap_or(1), bytes));
            }
            Err(reason) => failures.push((name, reason)),
        }
    }
    let Some(best) = best_of(&models) else {
        let first = usize::from(fitter.counts.len() > 1 && options.model.is_none());
        return Err(failures.swap_remove(first).1);
    };
    if best.holdout_error > WORST_ERROR {
        return Err(Unsupported::Scattered { error: best.holdout_error });
    }
    let Fitter { counts, cache_trials, .. } = fitter;
    let is_outside = |ranks| ranks < counts[0] || ranks > counts[counts.len() - 1];
    let at = options.at.map(|at| Prediction {
        at,
        extrapolated: !span(&points).contains(&at.bytes) || asked.is_some_and(is_outside),
    });
    Ok(Fit {
        best: best.name,
        samples: points.iter().map(|point| point.samples).sum(),
        ranks,
        models,
        left_out: failures.iter().map(|(name, reason)| LeftOut::new(*name, reason)).collect(),
        cache_trials,
        at,
        points,
    })
}

/// The first wins a tie.
fn best_of(models: &[Model]) -> Option<&Model> {
    let is_sound = |at: &usize| {
        let is_beaten_by = |later: &Model| {
            models[*at].mean_holdout_error > MEAN_FACTOR * later.mean_holdout_error + TIE
        };
        // A piecewise model that found no switch is the simpler one again.
        let is_repeat = *at > 0 && models[*at].segments.len() == 1;
        !is_repeat && !models[*at..].iter().filter(|it| it.segments.len() > 1).any(is_beaten_by)
    };
    let sound = (0..models.len()).filter(is_sound).map(|at| &models[at]);
    sound.reduce(
        |best, next| if next.holdout_error < best.holdout_error - TIE { next } else { best },
    )
}

struct Fitter<'a> {
    points: &'a [Point],
    data: Data,
    counts: Vec<u32>,
    options: &'a Options,
    cache_trials: Vec<CacheTrial>,
}

impl Fitter<'_> {
    fn candidate(&mut self, name: ModelKind) -> Result<Candidate, Unsupported> {
        let is_barrier = self.points.iter().all(|point| point.bytes == 0);
        match name {
            ModelKind::Hockney if self.counts.len() > 1 => Err(Unsupported::ManyRankCounts(name)),
            ModelKind::XuHwang if self.counts.len() < LEAST_RANK_COUNTS => {
                Err(Unsupported::FewRankCounts { counts: self.counts.clone() })
            }
            ModelKind::XuHwang if is_barrier => {
                let curve = Curve::fit(&self.data, Split::Never);
                let held_out = holdout::of_ranks(&self.data, &curve);
                Ok(Candidate { name, curve, held_out, cache: None })
            }
            ModelKind::Hockney | ModelKind::XuHwang => self.tested(name, Split::Never),
            ModelKind::GunawanCai => self.two_regimes(),
            ModelKind::Piecewise => self.tested(name, Split::Freely),
        }
    }

    fn tested(&self, name: ModelKind, split: Split) -> Result<Candidate, Unsupported> {
        check_sizes(self.points)?;
        if let Split::At(bytes) = split {
            let (below, above) =
                self.points.split_at(self.points.partition_point(|it| it.bytes < bytes));
            check_sizes(below).map_err(|_| Unsupported::FewSizesBelowSplit)?;
            check_sizes(above).map_err(|_| Unsupported::FewSizesAboveSplit)?;
        }
        let curve = Curve::fit(&self.data, split);
        let is_straight = || {
            self.options.model.is_none() && Curve::fit(&self.data, Split::Freely).laws.len() == 1
        };
        if split == Split::Once && (curve.laws.len() == 1 || is_straight()) {
            return Err(Unsupported::NoSplit);
        }
        check_terms(&self.data, &curve)?;
        Ok(Candidate { name, curve, held_out: holdout::of_sizes(&self.data, split), cache: None })
    }

    /// The mean error picks the cache level: levels differ in too few sizes to move a median.
    fn two_regimes(&mut self) -> Result<Candidate, Unsupported> {
        let name = ModelKind::GunawanCai;
        if let Some(bytes) = self.options.split_bytes {
            return self.tested(name, Split::At(bytes));
        }
        let mut candidates = Vec::new();
        for &cache in &self.options.caches {
            let outcome = self.tested(name, Split::At(cache.bytes));
            self.cache_trials.push(CacheTrial {
                cache,
                mean_holdout_error: outcome.as_ref().ok().map(|it| it.held_out.mean_error()),
                reason: outcome.as_ref().err().map(ToString::to_string),
            });
            candidates.extend(outcome.map(|it| Candidate { cache: Some(cache), ..it }));
        }
        let error = |it: &Candidate| it.held_out.mean_error();
        let best = candidates.into_iter().min_by(|a, b| error(a).total_cmp(&error(b)));
        best.map_or_else(|| self.tested(name, Split::Once), Ok)
    }
}

impl Fit {
    pub fn best_model(&self) -> &Model {
        self.models.iter().find(|model| model.name == self.best).expect("`best` names a model")
    }

    pub fn measured_bytes(&self) -> RangeInclusive<u64> {
        span(&self.points)
    }

    /// Those that are known, rising.
    pub fn rank_counts(&self) -> Vec<u32> {
        rank_counts(&self.points)
    }
}

fn span(points: &[Point]) -> RangeInclusive<u64> {
    points[0].bytes..=points[points.len() - 1].bytes
}
