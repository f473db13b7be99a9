//! Fits every model to one series, and names the best.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::estimate::{Curve, Data, Datum, LEAST_SIZES, Law, Split, between, holdout, sizes};
use crate::model::Candidate;
use crate::series::rank_counts;
use crate::{At, CacheLevel, Model, ModelKind, Point, Refusal};

/// Two to fit a growth, and one to choose it.
pub(crate) const LEAST_RANK_COUNTS: usize = 3;
const MOST_POINTS: usize = 20_000;
/// More numbers of ranks tell no more of a growth, and each takes its time.
pub(crate) const MOST_RANK_COUNTS: usize = 32;
/// Hold-out errors that differ by less are equal but for rounding.
const TIE: f64 = 1e-4;
/// A median is blind to a range of sizes that a model misses. So a model cannot be the best if its
/// mean error is this many times that of a more flexible one.
const MEAN_FACTOR: f64 = 1.25;
const WORST_ERROR: f64 = 0.5;
/// The least ratio of the largest size to the smallest.
const LEAST_SPAN: u64 = 2;
/// A term that never makes up this much of a measured time is lost in the noise.
const LEAST_SHARE: f64 = 0.2;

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
    #[serde(rename = "samples")]
    pub measurements: u64,
    /// Those that the segments are for.
    pub ranks: Option<u32>,
    pub models: Vec<Model>,
    pub left_out: Vec<LeftOut>,
    pub cache_trials: Vec<CacheTrial>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Prediction>,
    pub points: Vec<Point>,
}

/// A model that the measurements cannot support.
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
    pub(crate) fn new(name: ModelKind, reason: &Refusal) -> Self {
        Self { name, reason: reason.to_string(), advice: reason.advice() }
    }
}

impl Fit {
    /// `points` rise in size, and are for one number of ranks or for three or more. It fails, with
    /// the reason of the simplest model, if they support none.
    pub fn of(points: Vec<Point>, options: &Options) -> Result<Self, Refusal> {
        if points.len() > MOST_POINTS {
            return Err(Refusal::TooManyPoints { found: points.len(), limit: MOST_POINTS });
        }
        let counts = &rank_counts(&points);
        let fitted = spread_out(counts);
        let is_fitted = |point: &&Point| point.ranks.is_none_or(|ranks| fitted.contains(&ranks));
        let data = &Data::of(&Vec::from_iter(points.iter().filter(is_fitted).cloned()));
        let mut fitter = Fitter { data, counts, options, cache_trials: Vec::new() };
        let asked = options.at.and_then(|at| at.ranks).filter(|_| counts.len() > 1);
        let ranks = asked.or(counts.last().copied());
        let bytes = options.at.map(|at| at.bytes);
        let (mut models, mut failures) = (Vec::new(), Vec::new());
        for name in options.model.map_or(ModelKind::ALL.to_vec(), |only| vec![only]) {
            match fitter.candidate(name) {
                Ok(candidate) => {
                    models.push(Model::new(candidate, data, ranks.unwrap_or(1), bytes))
                }
                Err(reason) => failures.push((name, reason)),
            }
        }
        let Some(best) = best_of(&models) else {
            let first = usize::from(counts.len() > 1 && options.model.is_none());
            return Err(failures.swap_remove(first).1);
        };
        if best.holdout_error > WORST_ERROR {
            return Err(Refusal::Scattered { error: best.holdout_error });
        }
        let is_outside = |ranks| ranks < counts[0] || ranks > counts[counts.len() - 1];
        let at = options.at.map(|at| Prediction {
            at,
            extrapolated: !span(&points).contains(&at.bytes) || asked.is_some_and(is_outside),
        });
        let measurements = points.iter().map(|point| point.measurements).sum();
        Ok(Self {
            best: best.name,
            measurements,
            ranks,
            models,
            left_out: failures.iter().map(|(name, reason)| LeftOut::new(*name, reason)).collect(),
            cache_trials: fitter.cache_trials,
            at,
            points,
        })
    }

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

/// At most [`MOST_RANK_COUNTS`] of them, with the first and the last, at equal ratios where they allow.
fn spread_out(counts: &[u32]) -> Vec<u32> {
    let (mut kept, mut rest) = (Vec::new(), counts);
    while let [first, .., last] = *rest
        && let room @ 2.. = MOST_RANK_COUNTS - kept.len()
        && rest.len() > room
    {
        let next =
            f64::from(first) * (f64::from(last) / f64::from(first)).powf(1.0 / (room - 1) as f64);
        let skipped = if room == 2 {
            rest.len()
        } else {
            rest.partition_point(|&ranks| f64::from(ranks) < next)
        };
        kept.push(first);
        rest = &rest[skipped.clamp(1, rest.len() + 1 - room)..];
    }
    [&kept, rest].concat()
}

fn span(points: &[Point]) -> RangeInclusive<u64> {
    points[0].bytes..=points[points.len() - 1].bytes
}

/// The first wins a tie.
fn best_of(models: &[Model]) -> Option<&Model> {
    let is_sound = |&(at, model): &(usize, &Model)| {
        let is_beaten_by = |later: &Model| {
            later.segments.len() > 1
                && model.mean_holdout_error > MEAN_FACTOR * later.mean_holdout_error + TIE
        };
        // A piecewise model that found no switch is the simpler one again.
        let is_repeat = at > 0 && model.segments.len() == 1;
        !is_repeat && !models[at..].iter().any(is_beaten_by)
    };
    let sound = models.iter().enumerate().filter(is_sound).map(|(_, model)| model);
    let is_better = |next: &Model, best: &Model| next.holdout_error < best.holdout_error - TIE;
    sound.reduce(|best, next| if is_better(next, best) { next } else { best })
}

struct Fitter<'a> {
    data: &'a Data,
    counts: &'a [u32],
    options: &'a Options,
    cache_trials: Vec<CacheTrial>,
}

impl Fitter<'_> {
    fn candidate(&mut self, name: ModelKind) -> Result<Candidate, Refusal> {
        let is_barrier = self.data.all.iter().all(|datum| datum.bytes == 0);
        match name {
            ModelKind::Hockney if self.counts.len() > 1 => Err(Refusal::ManyRankCounts(name)),
            ModelKind::XuHwang if self.counts.len() < LEAST_RANK_COUNTS => {
                Err(Refusal::FewRankCounts { counts: self.counts.to_vec() })
            }
            ModelKind::XuHwang if is_barrier => {
                let curve = Curve::fit(self.data, Split::Never);
                let held_out = holdout::of_ranks(self.data, &curve);
                Ok(Candidate { name, curve, held_out, cache: None })
            }
            ModelKind::Hockney | ModelKind::XuHwang => self.tested(name, Split::Never),
            ModelKind::GunawanCai => self.two_regimes(),
            ModelKind::Piecewise => self.tested(name, Split::Freely),
        }
    }

    fn tested(&self, name: ModelKind, split: Split) -> Result<Candidate, Refusal> {
        let all = &self.data.all;
        check_sizes(all)?;
        if let Split::At(bytes) = split {
            check_sizes(between(all, 0, bytes)).or(Err(Refusal::FewSizesBelowSplit))?;
            check_sizes(between(all, bytes, u64::MAX)).or(Err(Refusal::FewSizesAboveSplit))?;
        }
        let curve = Curve::fit(self.data, split);
        let is_straight =
            || self.options.model.is_none() && Curve::fit(self.data, Split::Freely).laws.len() == 1;
        if split == Split::Once && (curve.laws.len() == 1 || is_straight()) {
            return Err(Refusal::NoSplit);
        }
        check_terms(all, &curve)?;
        Ok(Candidate { name, curve, held_out: holdout::of_sizes(self.data, split), cache: None })
    }

    /// The mean error picks the cache level: levels differ in too few sizes to move a median.
    fn two_regimes(&mut self) -> Result<Candidate, Refusal> {
        let name = ModelKind::GunawanCai;
        if let Some(bytes) = self.options.split_bytes {
            return self.tested(name, Split::At(bytes));
        }
        let error = |candidate: &Candidate| candidate.held_out.mean_error();
        let mut candidates = Vec::new();
        for &cache in &self.options.caches {
            let outcome = self.tested(name, Split::At(cache.bytes));
            let mean_holdout_error = outcome.as_ref().ok().map(error);
            let reason = outcome.as_ref().err().map(ToString::to_string);
            self.cache_trials.push(CacheTrial { cache, mean_holdout_error, reason });
            candidates.extend(outcome.map(|split| Candidate { cache: Some(cache), ..split }));
        }
        let best = candidates.into_iter().min_by(|a, b| error(a).total_cmp(&error(b)));
        best.map_or_else(|| self.tested(name, Split::Once), Ok)
    }
}

/// Whether there are enough sizes, far enough apart, for one line.
fn check_sizes(data: &[Datum]) -> Result<(), Refusal> {
    let min = data.first().ok_or(Refusal::NoMeasurements)?.bytes;
    let max = data[data.len() - 1].bytes;
    match sizes(data).count() {
        1 => Err(Refusal::OneSize { bytes: min }),
        _ if max / LEAST_SPAN < min => Err(Refusal::NarrowRange { min, max }),
        found @ ..LEAST_SIZES => Err(Refusal::FewSizes { found, needed: LEAST_SIZES }),
        _ => Ok(()),
    }
}

/// The first law's latency is the start-up time, and must show; so must some law's bandwidth.
fn check_terms(data: &[Datum], curve: &Curve) -> Result<(), Refusal> {
    let latency_share =
        |law: &Law, datum: &Datum| law.latency_s.at(datum.ranks.into()) / law.predict(datum);
    let mut smallest = sizes(data).take(1).flatten();
    if !smallest.any(|datum| latency_share(curve.law(0), datum) >= LEAST_SHARE) {
        return Err(Refusal::LatencyUnseen { min: data[0].bytes });
    }
    let shows_bandwidth = curve
        .parts(data)
        .any(|(law, part)| part.iter().any(|datum| 1.0 - latency_share(law, datum) >= LEAST_SHARE));
    shows_bandwidth
        .then_some(())
        .ok_or(Refusal::BandwidthUnseen { max: data[data.len() - 1].bytes })
}

#[test]
fn many_rank_counts_are_thinned_at_equal_ratios() {
    let (few, kept) = ([2, 4, 900], spread_out(&Vec::from_iter(2..=900)));
    assert_eq!((spread_out(&few), kept.len(), kept[0], kept[31]), (few.to_vec(), 32, 2, 900));
    assert!(
        kept.windows(2).all(|pair| pair[0] < pair[1] && 2 * pair[1] <= 3 * pair[0]),
        "{kept:?}"
    );
}
