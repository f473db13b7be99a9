//! Decides which empty polls keep their arguments. A loop may poll thousands of requests in turn,
//! and only the explanation of a hang needs them all. So they are logged in a census, which comes
//! when the thread has only polled for a while, and again each time that this time has doubled.

use std::hash::BuildHasher;

use rankscope_guest::os::shielded;
use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::tracer::note;

/// So many different polls are kept at the start of each run.
const FIRST_FEW: usize = 16;
/// From 30 to 130 ms: well before a thread counts as blocked.
const FIRST_CENSUS_TICKS: u64 = 1 << 27;
/// Bounds the memory of a loop whose arguments never repeat.
const MOST_IN_CENSUS: usize = 1 << 17;
const TOO_MANY_POLLS: &str = "a thread made 131,072 different polls in vain; further ones are only counted, so `check` may not know all that it waits for";

#[derive(Default)]
pub struct PollHistory {
    /// Hashes of entry records.
    in_run: [u64; FIRST_FEW],
    kept_in_run: usize,
    /// Since when the thread has only polled, and when the next census begins.
    streak: Option<(u64, u64)>,
    census: Option<FxHashSet<u64>>,
}

impl PollHistory {
    /// The thread has made a call that is no poll.
    #[inline(always)]
    pub fn end_streak(&mut self) {
        self.streak = None;
    }

    /// For how long the thread has only polled.
    pub fn streak_ticks(&self, now: u64) -> u64 {
        self.streak.map_or(0, |(since, _)| now.saturating_sub(since))
    }

    /// Whether the log needs this entry, and not just a count.
    #[inline]
    pub fn needs(&mut self, entry: &[u64], continues_run: bool, now: u64) -> bool {
        let hash = FxBuildHasher.hash_one(entry);
        if !continues_run {
            self.kept_in_run = 0;
        }
        let is_among_first =
            self.kept_in_run < FIRST_FEW && !self.in_run[..self.kept_in_run].contains(&hash);
        if is_among_first {
            self.in_run[self.kept_in_run] = hash;
            self.kept_in_run += 1;
        }
        match self.streak {
            None => (self.streak, self.census) = (Some((now, now + FIRST_CENSUS_TICKS)), None),
            Some((since, due)) if now >= due => {
                self.streak = Some((since, now + (now - since)));
                self.census = Some(FxHashSet::default());
            }
            Some(_) => {}
        }
        let is_uncounted = self.census.as_mut().is_some_and(|census| {
            let is_new = census.len() < MOST_IN_CENSUS
                && !census.contains(&hash)
                && shielded(|| census.insert(hash));
            if is_new && census.len() == MOST_IN_CENSUS {
                note(TOO_MANY_POLLS);
            }
            is_new
        });
        is_among_first || is_uncounted
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(history: &mut PollHistory, requests: u64, now: u64) -> usize {
        (0..requests).filter(|&request| history.needs(&[request], true, now)).count()
    }

    #[test]
    fn a_run_keeps_its_first_different_polls() {
        let history = &mut PollHistory::default();
        assert_eq!([kept(history, 3, 0), kept(history, 3, 1)], [3, 0]);
        assert_eq!(kept(history, 100, 2), FIRST_FEW - 3);
        assert!(history.needs(&[0], false, 3));
    }

    #[test]
    fn a_census_comes_each_time_that_the_streak_has_doubled() {
        let history = &mut PollHistory::default();
        let counts =
            [0, 1, 2, 3, 4, 7, 8].map(|halves| kept(history, 100, halves * FIRST_CENSUS_TICKS / 2));
        assert_eq!(counts, [FIRST_FEW, 0, 100, 0, 100, 0, 100]);
        history.end_streak();
        assert_eq!(kept(history, 100, 8 * FIRST_CENSUS_TICKS), 0);
    }
}
