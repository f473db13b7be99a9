//! Numbers the samples' call paths, for all ranks at once, and weighs samples that have no duration.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use rankscope_trace::CallTree;
use rankscope_trace::rows::{Frame, FrameKind, Sample};
use rustc_hash::FxHashMap;

/// A longer path is cut. In a damaged file it may be a circle.
pub const MOST_FRAMES: usize = 1024;
/// The gaps that say what a thread's usual one is.
const RECENT_GAPS: usize = 15;
/// In a longer gap than so many usual ones, the thread slept or was not sampled.
const LONGEST_GAP: i64 = 4;

#[derive(Default)]
pub struct Paths(Mutex<CallTree>);

impl Paths {
    pub fn frames(&self) -> Vec<Frame> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).frames().to_vec()
    }
}

/// Those that one reader has seen, by some of the file's own numbers.
pub struct SeenPaths<'a>(pub &'a Paths, pub FxHashMap<Vec<u64>, u32>);

impl SeenPaths<'_> {
    /// `path` gives the frames, innermost first. The result is the number of that one.
    pub fn number(&mut self, key: &[u64], path: impl FnOnce() -> Vec<Frame>) -> u32 {
        let Self(Paths(tree), seen) = self;
        if let Some(&leaf) = seen.get(key) {
            return leaf;
        }
        let path = path();
        let mut tree = tree.lock().unwrap_or_else(PoisonError::into_inner);
        let leaf = path.into_iter().rfold(None, |parent, frame| Some(tree.add(parent, frame)));
        *seen.entry(key.to_vec()).or_insert(leaf.unwrap_or_else(|| tree.add(None, unknown_root())))
    }
}

pub fn unknown_root() -> Frame {
    Frame { function: Frame::UNKNOWN_CALLERS.into(), kind: FrameKind::Unknown, ..Frame::default() }
}

/// Gives each of a thread's samples the time since the one before.
#[derive(Default)]
pub struct Gaps {
    last_ns: Option<i64>,
    recent_ns: VecDeque<i64>,
    /// It waits for the second, whose gap it gets too.
    pub first: Option<Sample>,
}

impl Gaps {
    /// `clock_ns` runs while the thread can be sampled. Returns the samples that are weighed now.
    pub fn weigh(&mut self, sample: Sample, clock_ns: i64) -> impl Iterator<Item = Sample> + use<> {
        let (weighed, duration_ns) = match self.last_ns.replace(clock_ns) {
            Some(last_ns) => ([self.first.take(), Some(sample)], self.capped(clock_ns - last_ns)),
            None => ([self.first.replace(sample), None], 0),
        };
        weighed.into_iter().flatten().map(move |sample| Sample { duration_ns, ..sample })
    }

    fn capped(&mut self, gap_ns: i64) -> i64 {
        if self.recent_ns.len() == RECENT_GAPS {
            self.recent_ns.pop_front();
        }
        self.recent_ns.push_back(gap_ns.max(0));
        let mut sorted = Vec::from_iter(self.recent_ns.iter().copied());
        sorted.sort_unstable();
        gap_ns.clamp(0, sorted[(sorted.len() - 1) / 2].saturating_mul(LONGEST_GAP))
    }
}
