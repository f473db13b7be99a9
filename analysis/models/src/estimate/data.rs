//! Points, prepared for fitting.

use std::collections::BTreeMap;

use crate::series::{Point, SizeClass};
use crate::statistics::{median, scale};

/// Real curves bend by this much between any two switches.
pub const LEAST_NOISE: f64 = 0.01;

#[derive(Debug, Clone, Copy)]
pub struct Datum {
    pub bytes: u64,
    /// 1 where the time does not depend on them.
    pub ranks: u32,
    pub time_s: f64,
    /// The median of this time and its neighbours': where a fit starts, clear of outliers.
    pub typical_s: f64,
}

#[derive(Debug, Clone)]
pub struct Data {
    /// By size, then ranks.
    pub all: Vec<Datum>,
    /// The relative scatter of the times around a smooth curve.
    pub noise: f64,
}

impl Data {
    pub fn of(points: &[Point]) -> Self {
        Self::new(points.iter().map(|&Point { bytes, ranks, time_s, .. }| Datum {
            bytes,
            ranks: ranks.unwrap_or(1),
            time_s,
            typical_s: time_s,
        }))
    }

    pub fn new(data: impl IntoIterator<Item = Datum>) -> Self {
        let mut curves = by_ranks(data);
        for curve in &mut curves {
            for at in 0..curve.len() {
                let first = at.saturating_sub(1).min(curve.len().saturating_sub(3));
                curve[at].typical_s = median(curve[first..].iter().take(3).map(|near| near.time_s));
            }
        }
        let noise = scale(curves.iter().flat_map(|curve| curve.windows(3).map(roughness)));
        let mut all = curves.concat();
        all.sort_by_key(|datum| (datum.bytes, datum.ranks));
        Self { all, noise: noise.max(LEAST_NOISE) }
    }

    /// One for each number of ranks.
    pub fn curves(&self) -> Vec<Vec<Datum>> {
        by_ranks(self.all.iter().copied())
    }
}

pub fn sizes(data: &[Datum]) -> impl Iterator<Item = &[Datum]> {
    data.chunk_by(|a, b| SizeClass::of(a.bytes) == SizeClass::of(b.bytes))
}

pub fn between(data: &[Datum], from_bytes: u64, to_bytes: u64) -> &[Datum] {
    let before = |bytes| data.partition_point(|datum| datum.bytes < bytes);
    &data[before(from_bytes)..before(to_bytes)]
}

fn by_ranks(data: impl IntoIterator<Item = Datum>) -> Vec<Vec<Datum>> {
    let mut curves = BTreeMap::<_, Vec<_>>::new();
    data.into_iter().for_each(|datum| curves.entry(datum.ranks).or_default().push(datum));
    curves.into_values().collect()
}

/// How far the middle one of three lies from the line through the others, scaled so that its
/// variance is that of one time's relative noise.
fn roughness(three: &[Datum]) -> f64 {
    let [low, middle, high] = [three[0], three[1], three[2]];
    let share = (middle.bytes - low.bytes) as f64 / (high.bytes - low.bytes) as f64;
    let parts = [(1.0 - share) * low.time_s, share * high.time_s];
    let expected = parts[0] + parts[1];
    let variance = 1.0 + parts.iter().map(|part| (part / expected).powi(2)).sum::<f64>();
    (middle.time_s / expected).ln() / variance.sqrt()
}
