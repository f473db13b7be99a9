//! Logarithmic axes that end on whole powers.

use std::ops::RangeInclusive;

/// The room, as a power of the base, between the data and either end.
const MARGIN: f64 = 0.03;

pub struct Axis {
    base: f64,
    powers: RangeInclusive<i32>,
    /// Of the lowest and the highest power.
    pub pixels: (i32, i32),
}

impl Axis {
    /// The shortest axis that holds `values`, which are positive.
    pub fn covering(values: impl Iterator<Item = f64>, base: f64, pixels: (i32, i32)) -> Self {
        let (low, high) = values
            .map(|value| value.log(base))
            .fold((f64::MAX, f64::MIN), |(low, high), power| (low.min(power), high.max(power)));
        let powers = (low - MARGIN).floor() as i32..=(high + MARGIN).ceil() as i32;
        Self { base, powers, pixels }
    }

    pub fn pixel(&self, value: f64) -> i32 {
        let (low, high) = (f64::from(*self.powers.start()), f64::from(*self.powers.end()));
        let share = (value.log(self.base) - low) / (high - low);
        self.pixels.0 + (share * f64::from(self.pixels.1 - self.pixels.0)).round() as i32
    }

    /// The powers to label: at most `most`, evenly spaced, and counted from 1.
    pub fn labelled(&self, most: usize) -> Vec<f64> {
        let every = |step: i32| self.powers.clone().filter(move |power| power % step == 0);
        let step = (1..).find(|&step| every(step).count() <= most).unwrap_or(1);
        every(step).map(|power| self.base.powi(power)).collect()
    }

    /// Each whole multiple of each power.
    pub fn ticks(&self) -> impl Iterator<Item = f64> {
        let base = self.base;
        (*self.powers.start()..*self.powers.end())
            .flat_map(move |power| (1..base as i32).map(move |n| f64::from(n) * base.powi(power)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decades_are_evenly_spaced_and_labels_are_thinned() {
        let axis = Axis::covering([3.0, 7000.0].into_iter(), 10.0, (400, 0));
        assert_eq!([1.0, 10.0, 1e4].map(|value| axis.pixel(value)), [400, 300, 0]);
        assert_eq!(axis.labelled(3), [1.0, 100.0, 1e4]);
        assert_eq!(axis.ticks().count(), 4 * 9);
    }
}
