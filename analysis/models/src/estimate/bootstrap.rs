//! Confidence intervals, from curves fitted to the same sizes with their errors drawn anew.

use super::curve::Curve;
use super::data::{Data, Datum};
use super::law::Law;
use crate::statistics::{quantile, sorted};

const DRAWS: usize = 400;
const SEED: u64 = 1;
/// A law with fewer points to spare borrows the errors of the whole curve.
const OWN_FREEDOM: usize = 6;
/// A robust fit passes closer to some points than least squares would. On simulated data, this
/// factor brings the coverage from 93% to 95%.
const ROBUSTNESS: f64 = 1.07;
/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_964;

pub struct Bootstrap<'a> {
    curve: &'a Curve,
    draws: Vec<Curve>,
    /// For each law: a few errors, and those of a fit, understate the noise by this factor.
    widening: Vec<f64>,
}

impl<'a> Bootstrap<'a> {
    pub fn of(data: &Data, curve: &'a Curve) -> Self {
        let parts = || curve.parts(&data.all);
        let errors = |(law, part): (&Law, &[Datum])| {
            let error = |datum: &Datum| (datum.time_s / law.predict(datum)).ln().clamp(-5.0, 5.0);
            Vec::from_iter(part.iter().map(error))
        };
        let all_errors = Vec::from_iter(parts().flat_map(errors));
        let all_parameters = parts().map(|(law, _)| law.parameters()).sum();
        // For each law: the errors to draw from, and the parameters that were fitted to them.
        let pools = Vec::from_iter(parts().map(|(law, part)| match law.parameters() {
            own if part.len() >= own + OWN_FREEDOM => (errors((law, part)), own),
            _ => (all_errors.clone(), all_parameters),
        }));
        let mut random = fastrand::Rng::with_seed(SEED);
        let mut draw = || {
            let mut all = Vec::with_capacity(data.all.len());
            for ((law, part), (errors, _)) in parts().zip(&pools) {
                all.extend(part.iter().map(|datum| {
                    let typical_s = law.predict(datum).max(1e-3 * datum.time_s);
                    let time_s = typical_s * errors[random.usize(..errors.len())].exp();
                    Datum { time_s, typical_s, ..*datum }
                }));
            }
            curve.refit(&Data { all, noise: data.noise })
        };
        let draws = (0..DRAWS).map(|_| draw()).collect();
        let widening = pools.iter().map(|(errors, fitted)| widening(errors.len(), *fitted));
        Self { curve, draws, widening: widening.collect() }
    }

    pub fn of_law(&self, index: usize, quantity: impl Fn(&Law) -> f64) -> [f64; 2] {
        self.interval(index, |curve| quantity(&curve.laws[index].1))
    }

    /// At 95%, of a quantity that is not negative and rests on the law at `index`.
    pub fn interval(&self, index: usize, quantity: impl Fn(&Curve) -> f64) -> [f64; 2] {
        let (estimate, drawn) = (quantity(self.curve), sorted(self.draws.iter().map(&quantity)));
        let reach = |share| self.widening[index] * (quantile(&drawn, share) - estimate);
        [(estimate + reach(0.025).min(0.0)).max(0.0), estimate + reach(0.975).max(0.0)]
    }
}

fn widening(points: usize, parameters: usize) -> f64 {
    let freedom = points.saturating_sub(parameters).max(1) as f64;
    // Student's 97.5th percentile: exact, or by the Cornish-Fisher expansion.
    let t = match freedom as u32 {
        1 => 12.706,
        2 => 4.303,
        _ => Z + 2.372_3 / freedom + 2.822_5 / freedom.powi(2) + 2.555_8 / freedom.powi(3),
    };
    ROBUSTNESS * (points as f64 / freedom).sqrt() * t / Z
}
