//! Lengths of time as people type them. This uses floating point, so it is not for the tracer.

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

/// Reads `1.5s` or `200 ms`, in nanoseconds. The unit is needed. What is too long gives `i64::MAX`.
pub fn parse_duration(text: &str) -> Option<i64> {
    let in_unit = |(unit, ns): &(&str, f64)| {
        let number: f64 = text.trim().strip_suffix(unit)?.trim().parse().ok()?;
        (number.is_finite() && number >= 0.0).then(|| (number * ns).round() as i64)
    };
    NS_PER_UNIT.iter().find_map(in_unit)
}

/// Like [`parse_duration`], but a bare number is seconds.
pub fn parse_duration_or_seconds(text: &str) -> Option<i64> {
    parse_duration(text).or_else(|| parse_duration(&format!("{text}s")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_scale_and_a_bare_number_is_seconds() {
        assert_eq!(
            ["1.5", "2 ms", "3µs", "1e-6", "2min", "7ns"].map(parse_duration_or_seconds),
            [1_500_000_000, 2_000_000, 3000, 1000, 120_000_000_000, 7].map(Some)
        );
        assert_eq!(parse_duration("1.5"), None);
        for bad in ["", "-1", "1,5", "nan", "inf", "10%", "2 days"] {
            assert_eq!(parse_duration_or_seconds(bad), None, "{bad}");
        }
    }
}
