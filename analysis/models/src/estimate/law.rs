//! Time = latency + size × time per byte, where both may grow with the number of ranks.

use serde::Serialize;

use super::data::{Datum, LEAST_NOISE, sizes};
use super::regression::{cost, error, solve};
use super::{median, scale};

/// In squared units of the noise: what a dependence on the ranks must explain.
const GROWTH_COST: f64 = 9.0;
/// An error this far from its size's median is an outlier's.
const NEAR: f64 = 0.3;

/// A function of the number of ranks, p.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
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
    pub const ALL: [Self; 5] = [Self::Constant, Self::LogP, Self::SqrtP, Self::P, Self::PLogP];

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

    fn rise(self, ranks: f64) -> f64 {
        self.growth.of(ranks) - self.from_ranks.map_or(0.0, |from| self.growth.of(from.into()))
    }

    /// Counted from zero, if that leaves the base at zero or above.
    fn plain(self) -> Self {
        let base = self.base
            - self.factor * self.from_ranks.map_or(0.0, |from| self.growth.of(from.into()));
        if base >= 0.0 { Self { base, from_ranks: None, ..self } } else { self }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Law {
    pub latency_s: Term,
    pub seconds_per_byte: Term,
}

impl Law {
    /// Chooses the two growths as well.
    pub(crate) fn fit(data: &[Datum], noise: f64) -> Self {
        if data.iter().all(|datum| datum.ranks == data[0].ranks) {
            return Self::line(data, noise);
        }
        let fewest = data.iter().map(|datum| datum.ranks).min();
        let term = |growth, from_ranks| Term { growth, from_ranks, ..Term::default() };
        let mut laws = Vec::new();
        for (from, latency) in
            [None, fewest].into_iter().flat_map(|from| Growth::ALL.map(|it| (from, it)))
        {
            laws.extend(Growth::ALL.map(|per_byte| {
                let form =
                    Self { latency_s: term(latency, from), seconds_per_byte: term(per_byte, from) };
                let law = form.refit(data, noise);
                let law = Self {
                    latency_s: law.latency_s.plain(),
                    seconds_per_byte: law.seconds_per_byte.plain(),
                };
                (law, law.errors_across_ranks(data))
            }));
        }
        let noise = laws
            .iter()
            .map(|(_, errors)| scale(errors.iter().copied()))
            .fold(f64::MAX, f64::min)
            .max(LEAST_NOISE);
        let scored = laws.into_iter().map(|(law, errors)| {
            let terms = [law.latency_s, law.seconds_per_byte];
            let extras =
                law.parameters() - 2 + terms.iter().filter(|it| it.from_ranks.is_some()).count();
            (
                errors.iter().map(|&error| cost(error, noise)).sum::<f64>()
                    + GROWTH_COST * extras as f64,
                law,
            )
        });
        scored.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
    }

    /// Less each size's own error: a line may miss a size on all ranks alike, which says nothing
    /// of the growth.
    fn errors_across_ranks(&self, data: &[Datum]) -> Vec<f64> {
        let of_size = |size: &[Datum]| {
            let errors = Vec::from_iter(self.errors(size));
            let (middle, count) = (median(errors.iter().copied()), errors.len() as f64);
            let near: Vec<_> = errors.iter().filter(|&it| (it - middle).abs() <= NEAR).collect();
            let common = near.iter().copied().sum::<f64>() / near.len() as f64;
            let common = if near.is_empty() { middle } else { common };
            let unbiased = (count / (count - 1.0)).sqrt();
            errors
                .into_iter()
                .map(move |error| if count > 1.0 { (error - common) * unbiased } else { error })
        };
        sizes(data).flat_map(of_size).collect()
    }

    pub(crate) fn line(data: &[Datum], noise: f64) -> Self {
        let [latency_s, seconds_per_byte] = solve(data, noise, |datum| [1.0, datum.bytes as f64])
            .map(|base| Term { base, ..Term::default() });
        Self { latency_s, seconds_per_byte }
    }

    /// The same growths, on other data.
    pub(crate) fn refit(&self, data: &[Datum], noise: f64) -> Self {
        let terms = [self.latency_s, self.seconds_per_byte];
        if terms.iter().all(|term| term.growth == Growth::Constant) {
            return Self::line(data, noise);
        }
        let found = solve(data, noise, |datum| {
            let ([latency, per_byte], bytes) =
                (terms.map(|term| term.rise(datum.ranks.into())), datum.bytes as f64);
            [1.0, latency, bytes, bytes * per_byte]
        });
        let term = |at: usize| Term { base: found[2 * at], factor: found[2 * at + 1], ..terms[at] };
        Self { latency_s: term(0), seconds_per_byte: term(1) }
    }

    pub fn time_s(&self, bytes: f64, ranks: f64) -> f64 {
        self.latency_s.at(ranks) + bytes * self.seconds_per_byte.at(ranks)
    }

    pub(crate) fn predict(&self, datum: &Datum) -> f64 {
        self.time_s(datum.bytes as f64, datum.ranks.into())
    }

    pub(crate) fn parameters(&self) -> usize {
        let terms = [self.latency_s, self.seconds_per_byte];
        2 + terms.iter().filter(|term| term.growth != Growth::Constant).count()
    }

    pub(crate) fn cost(&self, data: &[Datum], noise: f64) -> f64 {
        self.errors(data).map(|error| cost(error, noise)).sum()
    }

    pub(crate) fn errors(&self, data: &[Datum]) -> impl Iterator<Item = f64> {
        data.iter().map(|datum| error(datum.time_s, self.predict(datum)))
    }
}
