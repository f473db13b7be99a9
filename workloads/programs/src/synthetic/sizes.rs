//! Which message sizes a test visits, and for how long.

use std::time::Duration;

use clap::value_parser;

use crate::error::{Result, bad_use};
use crate::quantity::message_bytes;

#[derive(clap::Args)]
pub struct Sizes {
    /// The smallest message, such as 0, 512 or 4K
    #[arg(long, value_name = "BYTES", default_value = "1", value_parser = message_bytes)]
    min_bytes: usize,
    /// The largest message [default: 8M for pingpong and stream, else 1M]
    #[arg(long, value_name = "BYTES", value_parser = message_bytes)]
    max_bytes: Option<usize>,
    /// The time to spend on each size, unless about 5,000 repetitions take less
    #[arg(long, value_name = "MS", default_value_t = 50, value_parser = value_parser!(u32).range(1..))]
    ms_per_size: u32,
}

impl Sizes {
    /// Ascending, and never empty.
    pub fn list(&self, default_max: usize) -> Result<Vec<usize>> {
        let min = self.min_bytes;
        let max = self.max_bytes.unwrap_or(default_max.max(min));
        if min > max {
            let cause = format!("--min-bytes {min} is above --max-bytes {max}");
            return Err(bad_use(cause, "lower the one or raise the other"));
        }
        Ok(half_octaves(min, max))
    }

    pub fn budget(&self) -> Duration {
        Duration::from_millis(self.ms_per_size.into())
    }
}

/// `min`, `max`, and between them each power of two and one and a half times it, as in NetPIPE.
fn half_octaves(min: usize, max: usize) -> Vec<usize> {
    let steps = (0..31).flat_map(|octave| [1 << octave, (3 << octave) / 2]);
    let mut sizes = vec![min];
    sizes.extend(steps.filter(|size| (min..max).contains(size)));
    sizes.push(max);
    sizes.dedup();
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ends_are_measured_once() {
        assert_eq!(half_octaves(0, 16), [0, 1, 2, 3, 4, 6, 8, 12, 16]);
        assert_eq!(half_octaves(100, 300), [100, 128, 192, 256, 300]);
        assert_eq!(half_octaves(8, 8), [8]);
    }
}
