/// A uniform, repeatable sample of at most `CAPACITY` message times out of any number.
#[derive(Debug, Clone, Default)]
pub struct Reservoir<const CAPACITY: usize> {
    kept: Vec<(u64, f64)>,
    seen: u64,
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

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// The median size and the median time. Of two middle values it takes the lower, because times
    /// have a floor and a long tail.
    pub fn medians(&self) -> Option<(u64, f64)> {
        let middle = self.kept.len().checked_sub(1)? / 2;
        let (mut sizes, mut times): (Vec<_>, Vec<_>) = self.kept.iter().copied().unzip();
        let bytes = *sizes.select_nth_unstable(middle).1;
        Some((bytes, *times.select_nth_unstable_by(middle, f64::total_cmp).1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_is_sampled_evenly_in_bounded_memory() {
        let mut reservoir = Reservoir::<1000>::default();
        (0..1_000_000).for_each(|step| reservoir.add(8, f64::from(step)));
        let (_, median) = reservoir.medians().unwrap();
        // Three standard errors of the median of 1,000 uniform draws.
        assert!((median - 500_000.0).abs() < 47_500.0, "{median}");
        assert_eq!((reservoir.kept.len(), reservoir.seen()), (1000, 1_000_000));
    }
}
