//! One Hockney line for messages smaller than a cache, and another for the rest.

use serde::{Deserialize, Serialize};

use crate::hockney::{check_sizes, first_line, later_line};
use crate::{Model, ModelKind, Point, Unsupported};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CacheLevel {
    pub level: u32,
    pub bytes: u64,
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

/// Tries each level, and keeps the one that predicts best. The mean error decides: levels differ
/// only in the few sizes between them, to which a median is blind.
pub(crate) fn fit(
    points: &[Point],
    caches: &[CacheLevel],
) -> (Result<Model, Unsupported>, Vec<CacheTrial>) {
    let models: Vec<_> = caches.iter().map(|&cache| split_at(points, cache)).collect();
    let trial = |(&cache, model): (_, &Result<Model, Unsupported>)| CacheTrial {
        cache,
        mean_holdout_error: model.as_ref().ok().map(|model| model.mean_holdout_error),
        reason: model.as_ref().err().map(ToString::to_string),
    };
    let trials = caches.iter().zip(&models).map(trial).collect();
    let failure =
        if caches.is_empty() { Unsupported::NoCaches } else { Unsupported::NoCacheDivides };
    (
        Model::best_of(models.iter().flatten(), |model| model.mean_holdout_error)
            .cloned()
            .ok_or(failure),
        trials,
    )
}

fn split_at(points: &[Point], cache: CacheLevel) -> Result<Model, Unsupported> {
    let (below, above) = points.split_at(points.partition_point(|point| point.bytes < cache.bytes));
    check_sizes(below).map_err(|_| Unsupported::FewSizesBelowCache)?;
    check_sizes(above).map_err(|_| Unsupported::FewSizesAboveCache)?;
    let regimes = [(0, first_line(below)?, below), (cache.bytes, later_line(above)?, above)];
    Ok(Model { cache: Some(cache), ..Model::new(ModelKind::GunawanCai, &regimes) })
}
