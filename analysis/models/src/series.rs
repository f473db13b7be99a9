//! Reduces times to one point per size and number of ranks, so that a million small messages do
//! not outvote ten large ones.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::reservoir::Reservoir;
use crate::statistics::{median, sorted};

/// Fewer sizes can disagree by chance.
const LEAST_COMPARED: usize = 5;

/// Sizes that count as one: an eighth of an octave. An application may never send the same size
/// twice. Cache sizes such as 48 KiB and 1.25 MiB fall on the boundaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SizeClass(u64);

impl SizeClass {
    const LEADING_BITS: u32 = 4;

    pub fn of(bytes: u64) -> Self {
        let dropped = (u64::BITS - bytes.leading_zeros()).saturating_sub(Self::LEADING_BITS);
        Self(bytes >> dropped << dropped)
    }
}

/// The typical time of a size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Point {
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<u32>,
    pub time_s: f64,
    #[serde(rename = "samples")]
    pub measurements: u64,
}

/// Times of one kind of operation. Memory does not grow with their number.
#[derive(Debug, Clone, Default)]
pub struct Series {
    classes: BTreeMap<(SizeClass, Option<u32>), Class>,
}

#[derive(Debug, Clone, Default)]
struct Class {
    times: Reservoir<2047>,
    measurements: u64,
}

impl Series {
    /// From a picosecond to eleven days; beyond these, squares would leave the range of a float.
    pub const PLAUSIBLE_S: std::ops::RangeInclusive<f64> = 1e-12..=1e6;

    /// Returns false, and adds nothing, unless the time is plausible.
    pub fn add(&mut self, bytes: u64, time_s: f64) -> bool {
        self.add_on(None, bytes, time_s)
    }

    pub fn add_on(&mut self, ranks: Option<u32>, bytes: u64, time_s: f64) -> bool {
        self.add_point(Point { bytes, ranks, time_s, measurements: 1 })
    }

    /// Like [`Self::add`], for a time that already stands for several messages. It has one vote.
    pub fn add_point(&mut self, point: Point) -> bool {
        let plausible = Self::PLAUSIBLE_S.contains(&point.time_s) && point.bytes < u64::MAX;
        if plausible {
            let class = self.classes.entry((SizeClass::of(point.bytes), point.ranks)).or_default();
            class.times.add(point.bytes, point.time_s);
            class.measurements += point.measurements;
        }
        plausible
    }

    /// For the times that state no number of ranks.
    pub fn assume_ranks(&mut self, ranks: u32) {
        for ((size, stated), class) in std::mem::take(&mut self.classes) {
            let joined = self.classes.entry((size, stated.or(Some(ranks)))).or_default();
            class.times.kept.iter().for_each(|&(bytes, time_s)| joined.times.add(bytes, time_s));
            joined.measurements += class.measurements;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// How many times slower one run through the sizes is than another, where each size was timed
    /// equally often. Noise leaves it near 1; curves of different machines or settings do not.
    pub fn disagreement(&self, ranks: Option<u32>) -> f64 {
        let classes = self.classes.iter().filter(|((_, stated), _)| *stated == ranks);
        let mut sizes =
            Vec::from_iter(classes.map(|(_, class)| Vec::from_iter(class.times.times_s())));
        sizes.retain(|times| times.len() > 1);
        sizes.sort_by_key(Vec::len);
        let alike = sizes.chunk_by(|a, b| a.len() == b.len()).max_by_key(|alike| alike.len());
        let Some(alike) = alike.filter(|alike| alike.len() >= LEAST_COMPARED) else { return 1.0 };
        let middles = Vec::from_iter(alike.iter().map(|times| median(times.iter().copied())));
        let pace = |run: usize| {
            median(alike.iter().zip(&middles).map(|(times, middle)| times[run] / middle))
        };
        let paces = sorted((0..alike[0].len()).map(pace));
        // A few slow runs among many, such as a warm-up, are outliers.
        paces[paces.len() - 1 - paces.len() / 5] / paces[paces.len() / 5]
    }

    /// By rising size.
    pub fn points(&self) -> Vec<Point> {
        let reduce = |(&(_, ranks), class): (_, &Class)| {
            let (bytes, time_s) = class.times.typical()?;
            Some(Point { bytes, ranks, time_s, measurements: class.measurements })
        };
        let mut points: Vec<_> = self.classes.iter().filter_map(reduce).collect();
        points.sort_by_key(|point| point.bytes);
        points
    }
}

/// Those that are known, rising.
pub fn rank_counts(points: &[Point]) -> Vec<u32> {
    Vec::from_iter(BTreeSet::from_iter(points.iter().filter_map(|point| point.ranks)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_sizes_share_a_point_and_impossible_times_make_none() {
        let mut series = Series::default();
        for (bytes, time_s) in [(1023, 1.0), (1024, 2.5), (1100, 3.0), (1151, 900.0), (1152, 5.0)] {
            assert!(series.add(bytes, time_s));
        }
        for time_s in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(!series.add(8, time_s));
        }
        let points: Vec<_> = series
            .points()
            .iter()
            .map(|point| (point.bytes, point.time_s, point.measurements))
            .collect();
        assert_eq!(points, [(1023, 1.0, 1), (1062, 2.75, 3), (1152, 5.0, 1)]);
    }
}
