//! Fits every model, and names the best.

use std::ops::RangeInclusive;

use serde::Serialize;

use crate::{At, CacheLevel, CacheTrial, Model, ModelKind, Point, Samples, Unsupported};
use crate::{gunawan_cai, hockney};

/// It has at least one model and three points.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Fit {
    /// The model with the lowest hold-out error.
    pub best: ModelKind,
    pub samples: u64,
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

/// What [`Model::predicted_s`] is for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Prediction {
    #[serde(flatten)]
    pub at: At,
    /// The size lies outside the measured ones.
    pub extrapolated: bool,
}

/// Fails, with the reason of the simplest model, if the samples support none.
pub fn fit(samples: &Samples, caches: &[CacheLevel], at: Option<At>) -> Result<Fit, Unsupported> {
    let points = samples.points();
    let hockney = hockney::fit(&points);
    let (gunawan_cai, cache_trials) = gunawan_cai::fit(&points, caches);
    if let (Err(reason), Err(_)) = (&hockney, &gunawan_cai) {
        return Err(*reason);
    }
    let (mut models, mut left_out) = (Vec::new(), Vec::new());
    for (name, outcome) in [(ModelKind::Hockney, hockney), (ModelKind::GunawanCai, gunawan_cai)] {
        match outcome {
            Ok(model) => {
                models.push(Model { predicted_s: at.map(|at| model.predict(at.bytes)), ..model });
            }
            Err(reason) => {
                left_out.push(LeftOut {
                    name,
                    reason: reason.to_string(),
                    advice: reason.advice(),
                });
            }
        }
    }
    let best = Model::best_of(&models, |model| model.holdout_error)
        .expect("one of the models was fitted")
        .name;
    let at = at.map(|at| Prediction { at, extrapolated: !span(&points).contains(&at.bytes) });
    Ok(Fit { best, samples: samples.count(), models, left_out, cache_trials, at, points })
}

impl Fit {
    pub fn best_model(&self) -> &Model {
        self.models.iter().find(|model| model.name == self.best).expect("`best` names a model")
    }

    pub fn measured_bytes(&self) -> RangeInclusive<u64> {
        span(&self.points)
    }
}

fn span(points: &[Point]) -> RangeInclusive<u64> {
    points[0].bytes..=points[points.len() - 1].bytes
}
