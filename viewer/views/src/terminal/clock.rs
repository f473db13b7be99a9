//! Moments, with as many digits as tell neighbouring ones apart.

/// In the unit that suits `largest_ns`, down to the first digit of `step_ns`.
pub fn moment(time_ns: i64, largest_ns: i64, step_ns: i64) -> String {
    let thousands = (largest_ns.unsigned_abs().max(1).ilog10() / 3).min(3);
    let decimals = (3 * thousands).saturating_sub(step_ns.max(1).ilog10()) as usize;
    let value = time_ns as f64 / 1000_f64.powi(thousands as i32);
    format!("{value:.decimals$} {}", ["ns", "µs", "ms", "s"][thousands as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_step() {
        assert_eq!(moment(1_234_500, 2_000_000, 500), "1.2345 ms");
        assert_eq!(moment(500_000_000, 3_000_000_000, 500_000_000), "0.5 s");
        assert_eq!(moment(20_000, 90_000, 10_000), "20 µs");
    }
}
