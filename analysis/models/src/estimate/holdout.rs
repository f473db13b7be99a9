//! Predicts points from the others.

use super::curve::{Curve, Split};
use super::data::{Data, Datum, sizes};
use crate::statistics::median;

/// Past this many sizes or numbers of ranks, several far-apart ones are left out together.
const LEFT_OUT_ALONE: usize = 48;
const FOLDS: usize = 10;

/// Predicted over measured times.
pub struct Ratios(Vec<f64>);

impl Ratios {
    pub fn median_error(&self) -> f64 {
        median(self.0.iter().map(|ratio| (ratio - 1.0).abs()))
    }

    /// Each relative to the lower of the two times, and capped so that no one size decides.
    pub fn mean_error(&self) -> f64 {
        let capped = self.0.iter().map(|ratio| (ratio.max(ratio.recip()) - 1.0).min(1.0));
        capped.sum::<f64>() / self.0.len() as f64
    }
}

/// Switches and growths are chosen anew each time, so that a size has no say in its prediction.
pub fn of_sizes(data: &Data, split: Split) -> Ratios {
    in_turn(&Vec::from_iter(sizes(&data.all)), |others| Curve::fit(others, split))
}

/// Switches and growths are those of `curve`: two numbers of ranks could not choose a growth.
pub fn of_ranks(data: &Data, curve: &Curve) -> Ratios {
    let curves = data.curves();
    in_turn(&Vec::from_iter(curves.iter().map(Vec::as_slice)), |others| curve.refit(others))
}

fn in_turn(groups: &[&[Datum]], fit: impl Fn(&Data) -> Curve) -> Ratios {
    let folds = if groups.len() <= LEFT_OUT_ALONE { groups.len() } else { FOLDS };
    let mut ratios = Vec::new();
    for fold in 0..folds {
        let part = |is_held: bool| {
            let groups =
                groups.iter().enumerate().filter(move |(at, _)| (at % folds == fold) == is_held);
            groups.flat_map(|(_, group)| group.iter().copied())
        };
        let curve = fit(&Data::new(part(false)));
        ratios.extend(part(true).map(|held| curve.law(held.bytes).predict(&held) / held.time_s));
    }
    Ratios(ratios)
}
