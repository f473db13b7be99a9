//! Whether a program's messages went as a ping-pong's do: alone, and from buffers in the cache.

use crate::Fit;

use super::rules::Timed;

/// Of the messages: where more than this share is unlike a ping-pong's, so is the model.
const TOLERATED: f64 = 0.25;
/// Between neighbouring sizes: a wider gap can hide a switch of protocol.
const WIDEST_GAP: u64 = 16;
/// Up to here, all sizes take about the same time.
const SMALL_BYTES: u64 = 16;

/// Of the usable messages of one route.
#[derive(Default)]
pub struct Conditions {
    /// For each octave of sizes: all messages, those in an exchange, and those after computation.
    octaves: Vec<[u64; 3]>,
}

impl Conditions {
    pub fn add(&mut self, timed: &Timed) {
        let octave = timed.bytes.max(1).ilog2() as usize;
        self.octaves.resize(self.octaves.len().max(octave + 1), [0; 3]);
        let [all, exchanged, cold] = &mut self.octaves[octave];
        *all += 1;
        *exchanged += u64::from(timed.is_exchange);
        *cold += u64::from(timed.follows_computation);
    }

    /// Why `fit` cannot predict a ping-pong.
    pub fn obstacles(&self, fit: &Fit, is_crowded: bool) -> Vec<String> {
        // Each size has one vote in the fit, and so it has here.
        let share = |kind: usize| {
            let shares =
                self.octaves.iter().filter(|it| it[0] > 0).map(|it| it[kind] as f64 / it[0] as f64);
            shares.clone().sum::<f64>() / shares.count() as f64
        };
        let mut obstacles = Vec::new();
        if is_crowded {
            obstacles.push(
                "threads outnumber processors, so the times include the scheduler's".to_owned(),
            );
        }
        for (kind, what) in [
            (1, "arrived at a rank that was sending too"),
            (2, "followed computation, which cools the caches"),
        ] {
            if share(kind) > TOLERATED {
                obstacles.push(format!(
                    "{:.0}% of the messages of a typical size {what}",
                    share(kind) * 100.0
                ));
            }
        }
        let gaps = fit.points.windows(2).map(|pair| (pair[0].bytes, pair[1].bytes));
        let mut gaps = gaps.filter(|&(low, high)| high / low.max(SMALL_BYTES) > WIDEST_GAP);
        obstacles.extend(
            gaps.next().map(|(low, high)| {
                format!("no size between {low} and {high} bytes could be timed")
            }),
        );
        obstacles
    }
}
