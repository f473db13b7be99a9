/// As shares of the median: a time is always near it within the first, and never beyond the second.
const NEAR: (f64, f64) = (0.25, 0.5);

/// A uniform, repeatable selection of at most `CAPACITY` message times out of any number.
#[derive(Debug, Clone, Default)]
pub struct Reservoir<const CAPACITY: usize> {
    /// Sizes and times, in no order.
    pub kept: Vec<(u64, f64)>,
    pub seen: u64,
    random: u64,
}

impl<const CAPACITY: usize> Reservoir<CAPACITY> {
    pub fn add(&mut self, bytes: u64, seconds: f64) {
        self.seen += 1;
        if self.kept.len() < CAPACITY {
            self.kept.push((bytes, seconds));
            return;
        }
        // Random, because taking every n-th message would lock onto a program's loop. The
        // multiplication takes the high bits of the congruential generator, which are the good ones.
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let slot = (u128::from(self.random) * u128::from(self.seen)) >> 64;
        if slot < CAPACITY as u128 {
            self.kept[slot as usize] = (bytes, seconds);
        }
    }

    pub fn times_s(&self) -> impl Iterator<Item = f64> {
        self.kept.iter().map(|&(_, time_s)| time_s)
    }

    /// The mean size and time of the messages near the median time. The median alone would lean
    /// towards the outliers, which are all slow.
    pub fn typical(&self) -> Option<(u64, f64)> {
        let middle = lower_median(self.times_s())?;
        let deviation = lower_median(self.times_s().map(|time_s| (time_s - middle).abs()))?;
        let reach = (5.0 * deviation).clamp(NEAR.0 * middle.abs(), NEAR.1 * middle.abs());
        let near = || self.kept.iter().filter(|(_, time_s)| (time_s - middle).abs() <= reach);
        let count = near().count() as f64;
        let least = near().map(|&(bytes, _)| bytes).min()?;
        let more = near().map(|(bytes, _)| (bytes - least) as f64).sum::<f64>() / count;
        // NetPIPE's 4096 and 4099 are one size, whose name is 4096.
        let bytes = if more < 0.005 * least as f64 { least } else { least + more.round() as u64 };
        Some((bytes, middle + near().map(|(_, time_s)| time_s - middle).sum::<f64>() / count))
    }
}

fn lower_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_is_thinned_evenly_in_bounded_memory() {
        let mut reservoir = Reservoir::<1000>::default();
        (0..1_000_000).for_each(|step| reservoir.add(8, f64::from(step)));
        let median = crate::median(reservoir.times_s());
        // Three standard errors of the median of 1,000 uniform draws.
        assert!((median - 500_000.0).abs() < 47_500.0, "{median}");
        assert_eq!((reservoir.kept.len(), reservoir.seen), (1000, 1_000_000));
    }
}
