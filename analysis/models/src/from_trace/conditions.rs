//! Whether a program's messages went as a ping-pong's do: alone, and from buffers in the cache.

use super::rules::Timed;
use crate::Fit;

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
        let mut obstacles = Vec::new();
        if is_crowded {
            let crowded = "threads outnumber processors, so the times include the scheduler's";
            obstacles.push(crowded.to_owned());
        }
        for (kind, what) in [
            (1, "arrived at a rank that was sending too"),
            (2, "followed computation, which cools the caches"),
        ] {
            // Each size has one vote in the fit, and so it has here.
            let used = self.octaves.iter().filter(|counts| counts[0] > 0);
            let shares = used.map(|counts| counts[kind] as f64 / counts[0] as f64);
            let share = shares.clone().sum::<f64>() / shares.count() as f64;
            if share > TOLERATED {
                let percent = share * 100.0;
                obstacles.push(format!("{percent:.0}% of the messages of a typical size {what}"));
            }
        }
        let mut gaps = fit.points.windows(2).map(|pair| (pair[0].bytes, pair[1].bytes));
        let is_wide = |&(low, high): &(u64, u64)| high / low.max(SMALL_BYTES) > WIDEST_GAP;
        if let Some((low, high)) = gaps.find(is_wide) {
            obstacles.push(format!("no size between {low} and {high} bytes could be timed"));
        }
        obstacles
    }
}
