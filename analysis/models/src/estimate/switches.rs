//! Finds the sizes at which a curve changes its law.

use super::data::{Data, Datum, between, sizes};
use super::law::Law;
use crate::statistics::scale;

/// Two to fit a line, and one to test it.
pub const LEAST_SIZES: usize = 3;
/// The switches of a few numbers of ranks are those of all.
const MOST_CURVES: usize = 8;
/// Noise alone makes a switch about once in e^this curves.
const RARITY: f64 = 4.0;
/// A single split is to follow the large features of a curve, and not the most points.
const COARSE_NOISE: f64 = 0.05;
/// A segment whose bytes cost so many times those of the cheapest size has fitted noise or a step.
const DEAREST_BYTES: f64 = 300.0;
/// The same for a segment that ends within a cache line, where bytes cost next to nothing.
const DEAREST_FEW_BYTES: f64 = 100.0;
const FEW_BYTES: u64 = 64;
/// Unless its time rises by this factor, as that of a collective may until each rank has an element.
const REAL_RISE: f64 = 3.0;

struct Costs {
    /// The first size of each class, and then the end.
    starts: Vec<u64>,
    curves: Vec<Vec<Datum>>,
    noise: f64,
}

impl Costs {
    fn new(data: &Data, noise: f64) -> Self {
        let curves = data.curves();
        let step = curves.len().div_ceil(MOST_CURVES).max(1);
        Self {
            starts: sizes(&data.all).map(|size| size[0].bytes).chain([u64::MAX]).collect(),
            curves: curves.into_iter().rev().step_by(step).collect(),
            noise,
        }
    }

    fn sizes(&self) -> usize {
        self.starts.len() - 1
    }

    /// Of one more segment, with a line for each curve.
    fn of_segment(&self, first: usize, end: usize) -> f64 {
        let misfit = |curve: &Vec<Datum>| {
            let data = between(curve, self.starts[first], self.starts[end]);
            let law = Law::line(data, self.noise);
            let cheapest = curve
                .iter()
                .map(|datum| datum.typical_s / datum.bytes as f64)
                .fold(f64::INFINITY, f64::min);
            let rises = data.iter().any(|datum| datum.typical_s >= REAL_RISE * data[0].typical_s);
            let most =
                if self.starts[end] <= FEW_BYTES { DEAREST_FEW_BYTES } else { DEAREST_BYTES };
            let is_physical =
                end == self.sizes() || rises || law.seconds_per_byte.base <= most * cheapest;
            if is_physical { law.cost(data, self.noise) } else { f64::INFINITY }
        };
        // Laurent and Massart's bound on a chi-squared variable.
        let freedom = 2.0 * self.curves.len() as f64;
        let penalty = freedom + 2.0 * (freedom * RARITY).sqrt() + 2.0 * RARITY;
        self.curves.iter().map(misfit).sum::<f64>() + penalty
    }

    /// How badly a segment predicts each of its sizes from the others.
    fn held_out(&self, first: usize, end: usize) -> f64 {
        let of_curve = |curve: &Vec<Datum>| {
            let data = between(curve, self.starts[first], self.starts[end]);
            let cost = |held: usize| {
                let others = [&data[..held], &data[held + 1..]].concat();
                Law::line(&others, self.noise).cost(&data[held..=held], self.noise)
            };
            (0..data.len()).map(cost).sum::<f64>()
        };
        self.curves.iter().map(of_curve).sum()
    }
}

/// The first size of each segment but the first, by dynamic programming.
pub fn all(data: &Data) -> Vec<u64> {
    // Where one line nearly serves, its errors are a second estimate of the noise. Taking the
    // higher one spares most of the switches that a low estimate would invent.
    let curves = data.curves();
    let errors = |curve: &Vec<Datum>| Vec::from_iter(Law::line(curve, data.noise).errors(curve));
    let around_line =
        Some(scale(curves.iter().flat_map(errors))).filter(|&noise| noise < 2.0 * data.noise);
    let costs = Costs::new(data, data.noise.max(around_line.unwrap_or(0.0)));
    // For each end: the least cost of the sizes before it, and where their last segment starts.
    let mut best = vec![(f64::INFINITY, 0); costs.sizes() + 1];
    best[0].0 = 0.0;
    for first in 0..costs.sizes() {
        let before = best[first].0;
        for end in (first + LEAST_SIZES..=costs.sizes()).filter(|_| before.is_finite()) {
            let cost = before + costs.of_segment(first, end);
            if cost < best[end].0 {
                best[end] = (cost, first);
            }
        }
    }
    let firsts = std::iter::successors(Some(best[costs.sizes()].1), |&end| Some(best[end].1));
    let mut bounds = Vec::from_iter(
        [costs.sizes()].into_iter().chain(firsts.take_while(|&at| at > 0)).chain([0]),
    );
    bounds.reverse();
    // Two short lines can follow any three sizes each, so a switch must also predict better than none.
    let is_idle = |three: &[usize]| {
        let &[first, switch, end] = three else { return false };
        (switch - first).min(end - switch) < 2 * LEAST_SIZES
            && costs.held_out(first, switch) + costs.held_out(switch, end)
                >= costs.held_out(first, end)
            && costs.of_segment(first, end).is_finite()
    };
    while let Some(place) = bounds.windows(3).position(is_idle) {
        bounds.remove(place + 1);
    }
    bounds[1..bounds.len() - 1].iter().map(|&at| costs.starts[at]).collect()
}

/// The one best switch, if there are sizes enough.
pub fn one(data: &Data) -> Option<u64> {
    let costs = Costs::new(data, data.noise.max(COARSE_NOISE));
    let split = |at| (costs.of_segment(0, at) + costs.of_segment(at, costs.sizes()), at);
    let splits = (LEAST_SIZES..=costs.sizes().checked_sub(LEAST_SIZES)?).map(split);
    splits
        .filter(|(cost, _)| cost.is_finite())
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, at)| costs.starts[at])
}
