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
    /// Each with its first size, from 0.
    pub laws: Vec<(u64, Law)>,
}

impl Curve {
    pub fn fit(data: &Data, split: Split) -> Self {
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
    pub fn refit(&self, data: &Data) -> Self {
        self.mapped(&data.all, |law, part| law.refit(part, data.noise))
    }

    fn mapped(&self, data: &[Datum], fit: impl Fn(&Law, &[Datum]) -> Law) -> Self {
        let parts = self.laws.iter().zip(self.parts(data));
        Self { laws: parts.map(|((from, law), part)| (*from, fit(law, part))).collect() }
    }

    /// The data of each law.
    pub fn parts<'a>(&self, data: &'a [Datum]) -> impl Iterator<Item = &'a [Datum]> {
        let ends = self.laws.iter().skip(1).map(|law| law.0).chain([u64::MAX]);
        self.laws.iter().zip(ends).map(|(law, end)| between(data, law.0, end))
    }

    pub fn time_s(&self, bytes: u64, ranks: u32) -> f64 {
        let begun = self.laws.partition_point(|law| law.0 <= bytes);
        self.laws[begun - 1].1.time_s(bytes as f64, ranks.into())
    }
}
