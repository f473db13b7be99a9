//! Logarithmic axes.

use std::ops::RangeInclusive;

/// The room between the data and either end, as a share of the data's span.
const MARGIN: f64 = 0.05;

pub struct Axis {
    base: f64,
    /// The logarithms of the ends.
    ends: (f64, f64),
    /// Of the low and the high end.
    pub pixels: (i32, i32),
}

impl Axis {
    /// Holds `values`, which are positive, and at least two whole powers.
    pub fn covering(values: impl Iterator<Item = f64>, base: f64, pixels: (i32, i32)) -> Self {
        let (mut low, mut high) = values
            .map(|value| value.log(base))
            .fold((f64::MAX, f64::MIN), |(low, high), power| (low.min(power), high.max(power)));
        if high.floor() <= low.ceil() {
            (low, high) = (low.floor(), high.ceil().max(low.floor() + 1.0));
        }
        let margin = MARGIN * (high - low);
        Self { base, ends: (low - margin, high + margin), pixels }
    }

    pub fn pixel(&self, value: f64) -> i32 {
        let share = (value.log(self.base) - self.ends.0) / (self.ends.1 - self.ends.0);
        self.pixels.0 + (share * f64::from(self.pixels.1 - self.pixels.0)).round() as i32
    }

    fn powers(&self) -> RangeInclusive<i32> {
        self.ends.0.ceil() as i32..=self.ends.1.floor() as i32
    }

    /// The powers to label: at most `most`, evenly spaced, and counted from 1.
    pub fn labelled(&self, most: usize) -> Vec<f64> {
        let every = |step: i32| self.powers().filter(move |power| power % step == 0);
        let step = (1..).find(|&step| every(step).count() <= most).unwrap_or(1);
        every(step).map(|power| self.base.powi(power)).collect()
    }

    /// Each whole multiple of each power.
    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        let base = self.base;
        (self.powers().start() - 1..=*self.powers().end())
            .flat_map(move |power| (1..base as i32).map(move |n| f64::from(n) * base.powi(power)))
            .filter(move |value| (self.ends.0..=self.ends.1).contains(&value.log(base)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decades_are_evenly_spaced_and_labels_are_thinned() {
        let axis = Axis::covering([1.0, 1e4].into_iter(), 10.0, (440, 0));
        assert_eq!([1.0, 10.0, 1e4].map(|value| axis.pixel(value)), [420, 320, 20]);
        assert_eq!(axis.labelled(3), [1.0, 100.0, 1e4]);
        assert_eq!(axis.ticks().count(), 3 + 4 * 9 + 1);
    }
}
