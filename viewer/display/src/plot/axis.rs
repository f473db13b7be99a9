//! Logarithmic and linear axes.

use std::ops::RangeInclusive;

use itertools::Itertools;

/// The room between the data and either end, as a share of the data's span.
const MARGIN: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Scale {
    pub title: &'static str,
    pub spacing: Spacing,
    pub label: fn(f64) -> String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    /// Logarithmic, with this base.
    Powers(f64),
    Even,
}

pub struct Axis {
    spacing: Spacing,
    /// The positions of the ends.
    ends: (f64, f64),
    /// Of the low and the high end.
    pub pixels: (i32, i32),
}

impl Spacing {
    pub fn position(self, value: f64) -> f64 {
        match self {
            Self::Powers(base) => value.log(base),
            Self::Even => value,
        }
    }

    pub fn value(self, position: f64) -> f64 {
        match self {
            Self::Powers(base) => base.powf(position),
            Self::Even => position,
        }
    }
}

impl Axis {
    /// Holds `values`, and at least two whole powers, or zero if it is even.
    pub fn covering(
        values: impl Iterator<Item = f64>,
        spacing: Spacing,
        pixels: (i32, i32),
    ) -> Self {
        let positions = values.map(|value| spacing.position(value)).filter(|at| at.is_finite());
        let (mut low, mut high) = positions.minmax().into_option().unwrap_or_default();
        if spacing == Spacing::Even {
            (low, high) = (low.min(0.0), high.max(0.01));
        } else if high.floor() <= low.ceil() {
            (low, high) = (low.floor(), high.ceil().max(low.floor() + 1.0));
        }
        let margin = MARGIN * (high - low);
        Self { spacing, ends: (low - margin, high + margin), pixels }
    }

    pub fn pixel(&self, value: f64) -> i32 {
        let share = (self.spacing.position(value) - self.ends.0) / (self.ends.1 - self.ends.0);
        self.pixels.0
            + (share.clamp(0.0, 1.0) * f64::from(self.pixels.1 - self.pixels.0)).round() as i32
    }

    fn multiples(&self, step: f64) -> RangeInclusive<i32> {
        (self.ends.0 / step).ceil() as i32..=(self.ends.1 / step).floor() as i32
    }

    /// The values to label: at most `most`, and evenly spaced.
    pub fn labelled(&self, most: usize) -> Vec<f64> {
        if self.spacing == Spacing::Powers(10.0) && self.multiples(1.0).count() < 3 {
            let first_digit = |value: f64| value / 10_f64.powf((value.log10() + 1e-9).floor());
            let is_round = |&value: &f64| [1.0, 2.0, 5.0].contains(&first_digit(value).round());
            return self.ticks().into_iter().filter(is_round).collect();
        }
        let step = |number: i32| match self.spacing {
            Spacing::Powers(_) => f64::from(number + 1),
            Spacing::Even => [1.0, 2.0, 5.0][number as usize % 3] * 10_f64.powi(number / 3 - 2),
        };
        let step =
            (0..).map(step).find(|&step| self.multiples(step).size_hint().0 <= most).unwrap_or(1.0);
        let positions = self.multiples(step).map(|multiple| f64::from(multiple) * step);
        positions.map(|position| self.spacing.value(position)).collect()
    }

    /// Each whole multiple of each power.
    pub fn ticks(&self) -> Vec<f64> {
        let Spacing::Powers(base) = self.spacing else { return Vec::new() };
        let powers = self.multiples(1.0);
        (powers.start() - 1..=*powers.end())
            .flat_map(|power| (1..base as i32).map(move |n| f64::from(n) * base.powi(power)))
            .filter(|value| (self.ends.0..=self.ends.1).contains(&value.log(base)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decades_are_evenly_spaced_and_labels_are_thinned() {
        let axis = Axis::covering([1.0, 1e4].into_iter(), Spacing::Powers(10.0), (440, 0));
        assert_eq!([1.0, 10.0, 1e4].map(|value| axis.pixel(value)), [420, 320, 20]);
        assert_eq!(axis.labelled(3), [1.0, 100.0, 1e4]);
        assert_eq!(axis.ticks().len(), 3 + 4 * 9 + 1);
    }

    #[test]
    fn an_even_axis_holds_zero_and_has_round_labels() {
        let axis = Axis::covering([0.6, 1.0].into_iter(), Spacing::Even, (0, 110));
        assert_eq!((axis.pixel(0.0), axis.labelled(4)), (5, vec![0.0, 0.5, 1.0]));
    }
}
