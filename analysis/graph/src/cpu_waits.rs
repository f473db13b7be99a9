//! When each track was ready to run, but had no processor.

use rankscope_query::{Lanes, Window};
use rankscope_trace::rows::CpuWait;
use rankscope_trace::{Table, TraceError};

use crate::loader::Loader;

/// With more rows than this, neighbours are joined, so that they fit in memory.
const MOST_STRETCHES: u64 = 1 << 22;

/// A time, and how much of it was waiting.
type Stretch = (Window, i64);

/// The waiting of one track, or the sum over several, as it grows with time.
#[derive(Default)]
pub struct Waiting {
    /// Moments, with the waiting before each. It grows evenly between them.
    sums: Vec<(i64, f64)>,
}

impl Waiting {
    fn of<'a>(stretches: impl Iterator<Item = &'a Stretch>) -> Self {
        let changes = stretches.flat_map(|&(during, ns)| {
            let rate = ns as f64 / during.length_ns() as f64;
            [(during.start_ns, rate), (during.end_ns, -rate)]
        });
        let mut changes = Vec::from_iter(changes);
        changes.sort_unstable_by_key(|change| change.0);
        let (mut rate, mut sum) = (0.0, 0.0);
        let mut last_ns = changes.first().map_or(0, |change| change.0);
        for (time_ns, value) in &mut changes {
            sum += rate * (*time_ns - last_ns) as f64;
            (rate, last_ns, *value) = (rate + *value, *time_ns, sum);
        }
        Self { sums: changes }
    }

    pub fn within(&self, from_ns: i64, to_ns: i64) -> i64 {
        if to_ns <= from_ns {
            0
        } else {
            (self.before(to_ns) - self.before(from_ns)).round() as i64
        }
    }

    /// All the waiting that may have fallen into this time.
    pub fn at_most(&self, from_ns: i64, to_ns: i64) -> i64 {
        let first = self.sums.partition_point(|sum| sum.0 <= from_ns).saturating_sub(1);
        let last = self.sums.partition_point(|sum| sum.0 < to_ns);
        let sum = |at: usize| self.sums.get(at).or(self.sums.last()).map_or(0.0, |sum| sum.1);
        (sum(last) - sum(first)).round().max(0.0) as i64
    }

    fn before(&self, time_ns: i64) -> f64 {
        let (earlier, later) =
            self.sums.split_at(self.sums.partition_point(|sum| sum.0 <= time_ns));
        match (earlier.last(), later.first()) {
            (Some(a), Some(b)) => a.1 + (b.1 - a.1) * (time_ns - a.0) as f64 / (b.0 - a.0) as f64,
            (last, _) => last.map_or(0.0, |last| last.1),
        }
    }
}

pub struct CpuWaits {
    /// By track.
    stretches: Vec<Vec<Stretch>>,
}

impl CpuWaits {
    /// Only what lies within `window`.
    pub fn load(loader: &Loader, window: Window) -> Result<Self, TraceError> {
        let (lanes, table): (_, Table<CpuWait>) = (Lanes::of(loader.meta), loader.trace.table()?);
        let joined = table.rows().div_ceil(MOST_STRETCHES);
        let mut tracks = vec![(0, Vec::<Stretch>::new()); lanes.all().len()];
        table.for_each(|row| {
            let Some(track) = lanes.of_rank(row.rank).nth(row.thread as usize) else { return };
            let whole = Window::lasting(row.start_ns, Some(row.duration_ns));
            let during = whole.intersection(window);
            let share = (row.waited_ns as f64 / whole.length_ns() as f64).min(1.0);
            let ns = (share * during.length_ns() as f64).round() as i64;
            let (rows, stretches) = &mut tracks[track];
            match stretches.last_mut() {
                _ if ns <= 0 => return,
                Some(last) if *rows % joined != 0 => *last = (last.0.hull(during), last.1 + ns),
                _ => stretches.push((during, ns)),
            }
            *rows += 1;
        })?;
        Ok(Self { stretches: tracks.into_iter().map(|(_, stretches)| stretches).collect() })
    }

    /// Each with its time, and the waiting in it.
    pub fn of_track(&self, track: usize) -> &[Stretch] {
        &self.stretches[track]
    }

    pub fn sum_of(&self, tracks: impl IntoIterator<Item = usize>) -> Waiting {
        Waiting::of(tracks.into_iter().flat_map(|track| &self.stretches[track]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_stretches_add_up() {
        let stretches =
            [(Window::new(10, 20), 5), (Window::new(16, 18), 2), (Window::new(30, 40), 10)];
        let waiting = Waiting::of(stretches.iter());
        let within =
            [(0, 99), (12, 16), (16, 18), (20, 30), (35, 99)].map(|(a, b)| waiting.within(a, b));
        assert_eq!(within, [17, 2, 3, 0, 5]);
        let at_most = [(0, 5), (21, 29), (25, 31), (39, 99)].map(|(a, b)| waiting.at_most(a, b));
        assert_eq!(at_most, [0, 0, 10, 10]);
    }
}
