//! A fitted model, with its errors and intervals. Serialised, it is part of `fit --json`.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::CacheLevel;
use crate::estimate::bootstrap::Bootstrap;
use crate::estimate::holdout::{self, Ratios};
use crate::estimate::{Curve, Data, Law, between};

/// Where time does not grow with size, transfer is given this share of it at most, so that the
/// bandwidth is a number.
const UNSEEN_SHARE: f64 = 1e-3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelKind {
    Hockney,
    XuHwang,
    GunawanCai,
    Piecewise,
}

impl ModelKind {
    /// The simplest first.
    pub const ALL: [Self; 4] = [Self::Hockney, Self::XuHwang, Self::GunawanCai, Self::Piecewise];
}

impl fmt::Display for ModelKind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Hockney => "Hockney",
            Self::XuHwang => "Xu-Hwang",
            Self::GunawanCai => "Gunawan-Cai",
            Self::Piecewise => "Piecewise",
        })
    }
}

impl FromStr for ModelKind {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let is_named = |kind: &Self| kind.to_string().eq_ignore_ascii_case(name);
        let expected = "expected hockney, xu-hwang, gunawan-cai or piecewise";
        Self::ALL.into_iter().find(is_named).ok_or(expected)
    }
}

/// At 95%. An infinite end is null in JSON.
pub type Interval = [f64; 2];

/// Time = latency + size / bandwidth, from a size up to the next segment.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Segment {
    pub from_bytes: u64,
    pub latency_s: f64,
    pub latency_interval_s: Interval,
    /// Infinite for a barrier, which moves no bytes.
    pub bandwidth_bytes_per_s: f64,
    pub bandwidth_interval_bytes_per_s: Interval,
    /// How the two depend on the number of ranks, where several were measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaling: Option<Law>,
}

impl Segment {
    pub fn time_s(&self, bytes: f64) -> f64 {
        self.latency_s + bytes / self.bandwidth_bytes_per_s
    }

    /// False if its sizes are too small to show more than a lower bound.
    pub fn shows_bandwidth(&self) -> bool {
        self.bandwidth_interval_bytes_per_s[1].is_finite()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Model {
    pub name: ModelKind,
    /// The median relative error when each size is left out in turn.
    pub holdout_error: f64,
    /// The mean over the same sizes, each relative to the lower of the two times and at most 1.
    pub mean_holdout_error: f64,
    /// The median when each number of ranks is left out in turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks_holdout_error: Option<f64>,
    /// The least size that reaches half of [`Self::bandwidth`].
    pub half_bandwidth_bytes: Option<f64>,
    pub half_bandwidth_interval_bytes: Option<Interval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub predicted_interval_s: Option<Interval>,
    /// By rising size, from 0.
    pub segments: Vec<Segment>,
    /// The cache at whose size the second segment starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<CacheLevel>,
}

/// A curve that has been tested, but has no intervals yet.
pub(crate) struct Candidate {
    pub name: ModelKind,
    pub curve: Curve,
    pub held_out: Ratios,
    pub cache: Option<CacheLevel>,
}

impl Model {
    /// Its segments are for `ranks`, and its prediction for that size on them.
    pub(crate) fn new(candidate: Candidate, data: &Data, ranks: u32, at: Option<u64>) -> Self {
        let Candidate { name, curve, held_out, cache } = candidate;
        let bootstrap = Bootstrap::of(data, &curve);
        let p = f64::from(ranks);
        let has_ranks = data.all.iter().any(|datum| datum.ranks != data.all[0].ranks);
        let mut segments = Vec::new();
        for (index, (&law, part)) in curve.parts(&data.all).enumerate() {
            let largest = part.last().map_or(0.0, |datum| datum.bytes as f64);
            let least = UNSEEN_SHARE * law.latency_s.at(p) / largest;
            let rate = |per_byte: f64| {
                if largest > 0.0 { 1.0 / per_byte.max(least) } else { f64::INFINITY }
            };
            let [fast, slow] = bootstrap.of_law(index, |law| law.seconds_per_byte.at(p));
            let highest_rate = if fast > least { 1.0 / fast } else { f64::INFINITY };
            segments.push(Segment {
                from_bytes: curve.laws[index].0,
                latency_s: law.latency_s.at(p),
                latency_interval_s: bootstrap.of_law(index, |law| law.latency_s.at(p)),
                bandwidth_bytes_per_s: rate(law.seconds_per_byte.at(p)),
                bandwidth_interval_bytes_per_s: [rate(slow), highest_rate],
                scaling: has_ranks.then_some(law),
            });
        }
        let top = segments.iter().rposition(Segment::shows_bandwidth);
        // A switch lies anywhere after the last size before it.
        let last_before = |bytes| between(&data.all, 0, bytes).last().map_or(0, |last| last.bytes);
        let predicted_interval = |bytes: u64| {
            let of_law = |index| bootstrap.of_law(index, |law| law.time_s(bytes as f64, p));
            let index = segment_of(&segments, bytes);
            let is_in_gap =
                segments.get(index + 1).is_some_and(|next| bytes > last_before(next.from_bytes));
            let [own, other] = [index, index + usize::from(is_in_gap)].map(of_law);
            [own[0].min(other[0]), own[1].max(other[1])]
        };
        let half_interval = |top| {
            let [low, high] = bootstrap.interval(top, |curve| half_bandwidth_bytes(curve, top, p));
            let is_switch = segments.iter().any(|segment| segment.from_bytes as f64 == low);
            [if is_switch { last_before(low as u64) as f64 } else { low }, high]
        };
        Self {
            name,
            holdout_error: held_out.median_error(),
            mean_holdout_error: held_out.mean_error(),
            ranks_holdout_error: has_ranks.then(|| holdout::of_ranks(data, &curve).median_error()),
            half_bandwidth_bytes: top.map(|top| half_bandwidth_bytes(&curve, top, p)),
            half_bandwidth_interval_bytes: top.map(half_interval),
            predicted_s: at.map(|at| segments[segment_of(&segments, at)].time_s(at as f64)),
            predicted_interval_s: at.map(predicted_interval),
            segments,
            cache,
        }
    }

    /// In seconds. Without `ranks`, for those of the segments.
    pub fn predict(&self, bytes: u64, ranks: Option<u32>) -> f64 {
        let segment = self.segments[segment_of(&self.segments, bytes)];
        match segment.scaling.zip(ranks) {
            Some((law, ranks)) => law.time_s(bytes as f64, ranks.into()),
            None => segment.time_s(bytes as f64),
        }
    }

    /// That of the largest sizes that show one.
    pub fn bandwidth(&self) -> f64 {
        let top = self.segments.iter().rfind(|segment| segment.shows_bandwidth());
        top.unwrap_or(&self.segments[self.segments.len() - 1]).bandwidth_bytes_per_s
    }
}

fn segment_of(segments: &[Segment], bytes: u64) -> usize {
    segments.partition_point(|segment| segment.from_bytes <= bytes) - 1
}

/// Where size / time first reaches half the bandwidth of the law at `top`.
fn half_bandwidth_bytes(curve: &Curve, top: usize, ranks: f64) -> f64 {
    let allowed = 2.0 * curve.laws[top].1.seconds_per_byte.at(ranks);
    let reached = |index: usize| {
        let (from, law) = curve.laws[index];
        let spare = allowed - law.seconds_per_byte.at(ranks);
        let bytes = (law.latency_s.at(ranks) / spare).max(from as f64);
        (spare > 0.0 && (index == top || bytes < curve.laws[index + 1].0 as f64)).then_some(bytes)
    };
    (0..=top).find_map(reached).unwrap_or(f64::INFINITY)
}
