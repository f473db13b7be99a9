//! Each thread of each rank has a lane.

use std::ops::Range;

use rankscope_trace::{Meta, Rank};

use crate::Window;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub rank: Rank,
    pub thread: u32,
    /// What the rank's log covers; empty if it left none.
    pub recorded: Window,
}

#[derive(Debug, Clone, Default)]
pub struct Lanes {
    all: Vec<Lane>,
    by_rank: Vec<Range<usize>>,
}

impl Lanes {
    pub fn of(meta: &Meta) -> Self {
        let mut lanes = Self::default();
        for (rank, info) in (0..).map(Rank).zip(&meta.ranks) {
            let to_ns = match info.has_activity() {
                false => info.from_ns,
                // A log that was cut off may end with the entry of a call, which must be reachable.
                true => info.to_ns.saturating_add((!info.complete).into()),
            };
            let recorded = Window::new(info.from_ns, to_ns);
            let first = lanes.all.len();
            let threads = 0..info.threads.max(1);
            lanes.all.extend(threads.map(|thread| Lane { rank, thread, recorded }));
            lanes.by_rank.push(first..lanes.all.len());
        }
        lanes
    }

    /// By rank, then thread. Queries name a lane by its index here.
    pub fn all(&self) -> &[Lane] {
        &self.all
    }

    pub fn ranks(&self) -> usize {
        self.by_rank.len()
    }

    /// Empty for a rank that the run does not have.
    pub fn of_rank(&self, rank: Rank) -> Range<usize> {
        self.by_rank.get(rank.index()).cloned().unwrap_or_default()
    }
}
