//! Times as people type them.

use std::str::FromStr;

use crate::Window;

const NS_PER_UNIT: [(&str, f64); 8] = [
    ("ns", 1.0),
    ("us", 1e3),
    ("µs", 1e3),
    ("μs", 1e3),
    ("ms", 1e6),
    ("s", 1e9),
    ("min", 60e9),
    ("h", 3600e9),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    /// On the trace's clock.
    At(i64),
    /// Of the run.
    Share(f64),
}

impl Moment {
    pub fn within(self, run: Window) -> i64 {
        match self {
            Self::At(ns) => ns,
            Self::Share(share) => run.start_ns + (run.length_ns() as f64 * share).round() as i64,
        }
    }
}

impl FromStr for Moment {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let moment = match text.trim().strip_suffix('%') {
            Some(percent) => {
                number(percent).filter(|&it| it <= 100.0).map(|it| Self::Share(it / 100.0))
            }
            None => {
                parse_duration(text).or_else(|| parse_duration(&format!("{text}s"))).map(Self::At)
            }
        };
        moment.ok_or("not a time; write it as 1.5s, 200ms or 10%")
    }
}

/// In nanoseconds. The unit is needed.
pub fn parse_duration(text: &str) -> Option<i64> {
    let in_unit = |(unit, ns): &(&str, f64)| Some(number(text.trim().strip_suffix(unit)?)? * ns);
    NS_PER_UNIT.iter().find_map(in_unit).map(|ns| ns.round() as i64)
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_is_seconds() {
        let ns = |text: &str| text.parse::<Moment>().map(|it| it.within(Window::new(100, 300)));
        assert_eq!(
            ["1.5", "2 ms", "3µs", "1e-6", "25%"].map(ns),
            [1_500_000_000, 2_000_000, 3000, 1000, 150].map(Ok)
        );
        assert!(["", "-1", "1,5", "nan", "101%", "2 days"].iter().all(|text| ns(text).is_err()));
    }
}
