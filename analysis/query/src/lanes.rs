//! Each thread of each rank has a lane, and after those, each of its GPUs' streams.

use std::ops::Range;

use rankscope_trace::rows::DeviceEvent;
use rankscope_trace::{Meta, Rank};

use crate::Window;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub rank: Rank,
    /// A stream's is above any thread's.
    pub thread: u32,
    /// What the rank's log covers; empty if it left none.
    pub recorded: Window,
}

const FIRST_STREAM: u32 = 1 << 30;

impl Lane {
    /// Its place among its rank's streams.
    pub fn stream(&self) -> Option<usize> {
        self.thread.checked_sub(FIRST_STREAM).map(|stream| stream as usize)
    }

    /// The `thread` of the lane that a row of the `device` table lies on.
    pub fn thread_of(row: &DeviceEvent) -> u32 {
        row.stream.map_or(row.thread, |stream| FIRST_STREAM | stream)
    }

    /// Such as `stream 7`, or `stream 7 of GPU 1` if the rank has several.
    pub fn stream_name(&self, meta: &Meta) -> Option<String> {
        let all = &meta.ranks[self.rank.index()].streams;
        let own = all[self.stream()?];
        let has_several = all.iter().any(|other| other.device != own.device);
        let gpu = has_several.then(|| format!(" of GPU {}", own.device_among(all)));
        Some(format!("stream {}{}", own.id, gpu.unwrap_or_default()))
    }

    /// Such as `3.1` for a thread, and `3.s7` for a stream.
    pub fn label(&self, meta: &Meta) -> String {
        match self.stream() {
            Some(stream) => {
                format!("{}.s{}", self.rank, meta.ranks[self.rank.index()].streams[stream].id)
            }
            None => format!("{}.{}", self.rank, self.thread),
        }
    }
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
            let threads = (0..info.threads.max(1)).chain((FIRST_STREAM..).take(info.streams.len()));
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

    /// Without the streams.
    pub fn threads_of(&self, rank: Rank) -> Range<usize> {
        let Range { start, end } = self.of_rank(rank);
        start..start + self.all[start..end].partition_point(|lane| lane.stream().is_none())
    }

    /// Empty for a rank that the run does not have.
    pub fn of_rank(&self, rank: Rank) -> Range<usize> {
        self.by_rank.get(rank.index()).cloned().unwrap_or_default()
    }
}
