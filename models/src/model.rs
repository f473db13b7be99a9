use std::fmt;

use serde::Serialize;

use crate::line::{Line, holdout_ratios};
use crate::{CacheLevel, Point};

/// Hold-out errors that differ by less are equal but for rounding.
const TIE: f64 = 1e-6;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    Hockney,
    GunawanCai,
}

impl fmt::Display for ModelKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Hockney => "Hockney",
            Self::GunawanCai => "Gunawan-Cai",
        })
    }
}

/// Time = latency + size / bandwidth, from a size up to the next segment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Segment {
    pub from_bytes: u64,
    pub latency_s: f64,
    pub bandwidth_bytes_per_s: f64,
}

impl Segment {
    pub fn time_s(&self, bytes: f64) -> f64 {
        self.latency_s + bytes / self.bandwidth_bytes_per_s
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Model {
    pub name: ModelKind,
    /// The median relative error when each size is left out in turn.
    pub holdout_error: f64,
    /// The mean over the same sizes, each relative to the lower of the two times and at most 1.
    pub mean_holdout_error: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted_s: Option<f64>,
    /// By rising size, from 0.
    pub segments: Vec<Segment>,
    /// The cache at whose size the second segment starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheLevel>,
}

impl Model {
    /// Each regime is its first size, its line and the points that the line was fitted to.
    pub(crate) fn new(name: ModelKind, regimes: &[(u64, Line, &[Point])]) -> Self {
        let ratios: Vec<_> =
            regimes.iter().flat_map(|(_, _, points)| holdout_ratios(points)).collect();
        let mut errors: Vec<_> = ratios.iter().map(|ratio| (ratio - 1.0).abs()).collect();
        errors.sort_by(f64::total_cmp);
        let holdout_error = errors[(errors.len() - 1) / 2].midpoint(errors[errors.len() / 2]);
        // Capped, so that no one size decides, and a prediction of zero leaves the mean finite.
        let capped = ratios.iter().map(|ratio| (ratio.max(ratio.recip()) - 1.0).min(1.0));
        let mean_holdout_error = capped.sum::<f64>() / ratios.len() as f64;
        let segment = |&(from_bytes, line, _): &(u64, Line, _)| Segment {
            from_bytes,
            latency_s: line.latency_s,
            bandwidth_bytes_per_s: 1.0 / line.seconds_per_byte,
        };
        let segments = regimes.iter().map(segment).collect();
        Self { name, holdout_error, mean_holdout_error, predicted_s: None, segments, cache: None }
    }

    /// The one-way time of a message, in seconds.
    pub fn predict(&self, bytes: u64) -> f64 {
        let begun = self.segments.partition_point(|segment| segment.from_bytes <= bytes);
        self.segments[begun - 1].time_s(bytes as f64)
    }

    /// The first wins a tie, so list the simplest first.
    pub(crate) fn best_of<'a>(
        models: impl IntoIterator<Item = &'a Self>,
        error: fn(&Self) -> f64,
    ) -> Option<&'a Self> {
        let better = |best: &'a Self, next: &'a Self| {
            if error(next) < error(best) - TIE { next } else { best }
        };
        models.into_iter().reduce(better)
    }
}
