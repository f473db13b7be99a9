//! Time = latency + size × time per byte, where both may grow with the number of ranks.

use serde::{Deserialize, Serialize};

use super::data::{Datum, LEAST_NOISE, sizes};
use super::regression::{cost, error, solve};
use crate::statistics::{median, scale};

/// In squared units of the noise: what a dependence on the ranks must explain.
const GROWTH_COST: f64 = 9.0;
/// An error this far from its size's median is an outlier's.
const NEAR: f64 = 0.3;

/// A function of the number of ranks, p.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Growth {
    #[default]
    Constant,
    LogP,
    SqrtP,
    P,
    PLogP,
}

impl Growth {
    const ALL: [Self; 5] = [Self::Constant, Self::LogP, Self::SqrtP, Self::P, Self::PLogP];

    pub fn of(self, ranks: f64) -> f64 {
        match self {
            Self::Constant => 0.0,
            Self::LogP => ranks.log2(),
            Self::SqrtP => ranks.sqrt(),
            Self::P => ranks,
            Self::PLogP => ranks * ranks.log2(),
        }
    }
}

/// `base + factor × (growth(p) − growth(from_ranks))`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Term {
    pub base: f64,
    pub factor: f64,
    pub growth: Growth,
    /// A growth may set in late, as that between nodes does. Counted from zero, it would need a
    /// negative base. Below these ranks, the term is taken to shrink in proportion to its growth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_ranks: Option<u32>,
}

impl Term {
    pub fn at(self, ranks: f64) -> f64 {
        match self.rise(ranks) {
            rise if rise >= 0.0 => self.base + self.factor * rise,
            rise => self.base * self.growth.of(ranks) / (self.growth.of(ranks) - rise),
        }
    }

    pub fn scale(&mut self, by: f64) {
        self.base *= by;
        self.factor *= by;
    }

    fn start(self) -> f64 {
        self.from_ranks.map_or(0.0, |from| self.growth.of(from.into()))
    }

    fn rise(self, ranks: f64) -> f64 {
        self.growth.of(ranks) - self.start()
    }

    /// Counted from zero, if that leaves the base at zero or above.
    fn plain(self) -> Self {
        let base = self.base - self.factor * self.start();
        if base >= 0.0 { Self { base, from_ranks: None, ..self } } else { self }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Law {
    pub latency_s: Term,
    pub seconds_per_byte: Term,
}

impl Law {
    /// The same on any number of ranks.
    pub fn straight(latency_s: f64, seconds_per_byte: f64) -> Self {
        Self::of([latency_s, seconds_per_byte].map(|base| Term { base, ..Term::default() }))
    }

    fn of([latency_s, seconds_per_byte]: [Term; 2]) -> Self {
        Self { latency_s, seconds_per_byte }
    }

    fn terms(&self) -> [Term; 2] {
        [self.latency_s, self.seconds_per_byte]
    }

    /// Chooses the two growths as well.
    pub(crate) fn fit(data: &[Datum], noise: f64) -> Self {
        if data.iter().all(|datum| datum.ranks == data[0].ranks) {
            return Self::line(data, noise);
        }
        let fewest = data.iter().map(|datum| datum.ranks).min();
        let mut laws = Vec::new();
        for from_ranks in [None, fewest] {
            let term = |growth| Term { growth, from_ranks, ..Term::default() };
            for latency in Growth::ALL {
                for per_byte in Growth::ALL {
                    let law = Self::of([latency, per_byte].map(term)).refit(data, noise);
                    let law = Self::of(law.terms().map(Term::plain));
                    laws.push((law, law.errors_across_ranks(data)));
                }
            }
        }
        let noises = laws.iter().map(|(_, errors)| scale(errors.iter().copied()));
        let noise = noises.fold(f64::MAX, f64::min).max(LEAST_NOISE);
        let scored = laws.into_iter().map(|(law, errors)| {
            let late_starts = law.terms().iter().filter(|term| term.from_ranks.is_some()).count();
            let misfit: f64 = errors.iter().map(|&error| cost(error, noise)).sum();
            (misfit + GROWTH_COST * (law.parameters() - 2 + late_starts) as f64, law)
        });
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
    }

    /// Less each size's own error: a line may miss a size on all ranks alike, which says nothing
    /// of the growth.
    fn errors_across_ranks(&self, data: &[Datum]) -> Vec<f64> {
        let of_size = |size: &[Datum]| {
            let errors = Vec::from_iter(self.errors(size));
            let count = errors.len() as f64;
            let middle = median(errors.iter().copied());
            let near =
                Vec::from_iter(errors.iter().filter(|&error| (error - middle).abs() <= NEAR));
            let common = near.iter().copied().sum::<f64>() / near.len() as f64;
            let common = if near.is_empty() { middle } else { common };
            let unbiased = (count / (count - 1.0)).sqrt();
            let own = move |error| if count > 1.0 { (error - common) * unbiased } else { error };
            errors.into_iter().map(own)
        };
        sizes(data).flat_map(of_size).collect()
    }

    pub(crate) fn line(data: &[Datum], noise: f64) -> Self {
        let [latency_s, per_byte] = solve(data, noise, |datum| [1.0, datum.bytes as f64]);
        Self::straight(latency_s, per_byte)
    }

    /// The same growths, on other data.
    pub(crate) fn refit(&self, data: &[Datum], noise: f64) -> Self {
        let terms = self.terms();
        if terms.iter().all(|term| term.growth == Growth::Constant) {
            return Self::line(data, noise);
        }
        let found = solve(data, noise, |datum| {
            let [latency, per_byte] = terms.map(|term| term.rise(datum.ranks.into()));
            [1.0, latency, datum.bytes as f64, datum.bytes as f64 * per_byte]
        });
        Self::of([0, 1].map(|at| Term {
            base: found[2 * at],
            factor: found[2 * at + 1],
            ..terms[at]
        }))
    }

    pub fn time_s(&self, bytes: f64, ranks: f64) -> f64 {
        self.latency_s.at(ranks) + bytes * self.seconds_per_byte.at(ranks)
    }

    pub(crate) fn predict(&self, datum: &Datum) -> f64 {
        self.time_s(datum.bytes as f64, datum.ranks.into())
    }

    pub(crate) fn parameters(&self) -> usize {
        2 + self.terms().iter().filter(|term| term.growth != Growth::Constant).count()
    }

    pub(crate) fn cost(&self, data: &[Datum], noise: f64) -> f64 {
        self.errors(data).map(|error| cost(error, noise)).sum()
    }

    pub(crate) fn errors(&self, data: &[Datum]) -> impl Iterator<Item = f64> {
        data.iter().map(|datum| error(datum.time_s, self.predict(datum)))
    }
}
