//! Laws for consecutive ranges of sizes. Every model is one of these.

use super::data::{Data, Datum, between};
use super::law::Law;
use super::switches;

/// Where a curve changes its law.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Split {
    Never,
    At(u64),
    Once,
    Freely,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Curve {
    /// Each with its first size, rising from 0.
    pub laws: Vec<(u64, Law)>,
}

impl Curve {
    pub fn line(latency_s: f64, bandwidth: f64) -> Self {
        Self { laws: vec![(0, Law::straight(latency_s, 1.0 / bandwidth))] }
    }

    #[inline]
    pub fn law(&self, bytes: u64) -> &Law {
        &self.laws[self.laws.iter().rposition(|&(from, _)| from <= bytes).unwrap_or(0)].1
    }

    pub(crate) fn fit(data: &Data, split: Split) -> Self {
        let switches = match split {
            Split::Never => Vec::new(),
            Split::At(bytes) => vec![bytes],
            Split::Once => Vec::from_iter(switches::one(data)),
            Split::Freely => switches::all(data),
        };
        let laws = [0].into_iter().chain(switches).map(|from| (from, Law::default())).collect();
        Self { laws }.mapped(&data.all, |_, part| Law::fit(part, data.noise))
    }

    /// The same switches and growths, on other data.
    pub(crate) fn refit(&self, data: &Data) -> Self {
        self.mapped(&data.all, |law, part| law.refit(part, data.noise))
    }

    fn mapped(&self, data: &[Datum], fit: impl Fn(&Law, &[Datum]) -> Law) -> Self {
        let parts = self.laws.iter().zip(self.parts(data));
        Self { laws: parts.map(|(&(from, _), (law, part))| (from, fit(law, part))).collect() }
    }

    /// Each law with its data.
    pub(crate) fn parts<'a>(&self, data: &'a [Datum]) -> impl Iterator<Item = (&Law, &'a [Datum])> {
        let ends = self.laws.iter().skip(1).map(|&(from, _)| from).chain([u64::MAX]);
        self.laws.iter().zip(ends).map(|((from, law), end)| (law, between(data, *from, end)))
    }
}
