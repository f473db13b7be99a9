//! Reduces message times to one point per size, so that a million small messages do not outvote
//! ten large ones.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Reservoir;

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

/// The median one-way time of a size.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Point {
    pub bytes: u64,
    pub time_s: f64,
    pub samples: u64,
}

/// One-way times of messages. Memory does not grow with their number.
#[derive(Debug, Clone, Default)]
pub struct Samples {
    classes: BTreeMap<SizeClass, Class>,
}

#[derive(Debug, Clone, Default)]
struct Class {
    times: Reservoir<2047>,
    samples: u64,
}

impl Samples {
    /// Returns false, and adds nothing, unless the time is positive and finite.
    pub fn add(&mut self, bytes: u64, time_s: f64) -> bool {
        self.add_point(Point { bytes, time_s, samples: 1 })
    }

    /// Like [`Self::add`], for a time that already stands for several messages. It has one vote.
    pub fn add_point(&mut self, point: Point) -> bool {
        let plausible = point.time_s.is_normal() && point.time_s > 0.0;
        if plausible {
            let class = self.classes.entry(SizeClass::of(point.bytes)).or_default();
            class.times.add(point.bytes, point.time_s);
            class.samples += point.samples;
        }
        plausible
    }

    pub fn count(&self) -> u64 {
        self.classes.values().map(|class| class.samples).sum()
    }

    /// By rising size.
    pub fn points(&self) -> Vec<Point> {
        let reduce = |class: &Class| {
            let (bytes, time_s) = class.times.medians()?;
            Some(Point { bytes, time_s, samples: class.samples })
        };
        self.classes.values().filter_map(reduce).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn close_sizes_share_a_point_and_impossible_times_make_none() {
        let mut samples = Samples::default();
        for (bytes, time_s) in [(1023, 1.0), (1024, 2.0), (1100, 3.0), (1151, 900.0), (1152, 5.0)] {
            assert!(samples.add(bytes, time_s));
        }
        for time_s in [0.0, -1.0, f64::NAN, f64::INFINITY] {
            assert!(!samples.add(8, time_s));
        }
        let points: Vec<_> =
            samples.points().iter().map(|p| (p.bytes, p.time_s, p.samples)).collect();
        assert_eq!(points, [(1023, 1.0, 1), (1100, 3.0, 3), (1152, 5.0, 1)]);
    }
}
