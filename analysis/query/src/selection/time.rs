//! Times as people type them.

use std::str::FromStr;

use rankscope_text::parse_duration_or_seconds;

use crate::Window;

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
        let moment = match text.trim().strip_suffix('%').map(|number| number.trim().parse()) {
            Some(Ok(percent @ 0.0..=100.0_f64)) => Some(Self::Share(percent / 100.0)),
            Some(_) => None,
            None => parse_duration_or_seconds(text).map(Self::At),
        };
        moment.ok_or("not a time; write it as 1.5s, 200ms or 10%")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_is_seconds() {
        let ns = |text: &str| text.parse::<Moment>().map(|at| at.within(Window::new(100, 300)));
        assert_eq!(
            ["1.5", "2 ms", "3µs", "1e-6", "25%"].map(ns),
            [1_500_000_000, 2_000_000, 3000, 1000, 150].map(Ok)
        );
        assert!(["", "-1", "1,5", "nan", "101%", "2 days"].iter().all(|text| ns(text).is_err()));
    }
}
