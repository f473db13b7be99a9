//! Calls and regions, reduced to what colours a lane.

use std::ops::Range;

use rankscope_trace::Rank;
use rankscope_trace::rows::{Call, Region};

use super::store::Timed;
use super::{Activity, Lanes, Window};
use crate::profile::Names;

#[derive(Clone, Copy)]
pub struct Stretch {
    rank: Rank,
    thread: u32,
    pub activity: Activity,
    pub extent: Window,
    /// Below 1 for folded polls, between which the program computed.
    pub density: f32,
}

impl Stretch {
    /// `None` for a call inside another, whose time is counted there.
    pub fn of_call(call: &Call, names: &Names) -> Option<Self> {
        let density = match (call.duration_ns, call.span_ns) {
            (Some(inside_ns), Some(span_ns @ 1..)) => inside_ns as f32 / span_ns as f32,
            _ => 1.0,
        };
        (call.depth == 0).then(|| Self {
            rank: call.rank,
            thread: call.thread,
            activity: Activity::Mpi(names.category(call.function)),
            extent: call.extent(),
            density: density.clamp(0.0, 1.0),
        })
    }

    pub fn of_region(region: &Region) -> Option<Self> {
        let activity = Activity::of_region(region.kind, region.name)?;
        let &Region { rank, thread, .. } = region;
        Some(Self { rank, thread, activity, extent: region.extent(), density: 1.0 })
    }

    /// The lanes that it colours: its thread's, or for a pause all those of the rank.
    pub fn lanes(&self, lanes: &Lanes) -> Range<usize> {
        let of_rank = lanes.of_rank(self.rank);
        if self.activity == Activity::Paused {
            return of_rank;
        }
        of_rank.into_iter().nth(self.thread as usize).map_or(0..0, |lane| lane..lane + 1)
    }
}

impl Timed for Call {
    const SCANNED: &[&str] =
        &["rank", "thread", "function", "start_ns", "duration_ns", "span_ns", "depth"];

    fn rank(&self) -> Rank {
        self.rank
    }

    fn thread(&self) -> u32 {
        self.thread
    }

    fn extent(&self) -> Window {
        Window::lasting(self.start_ns, self.span_ns.or(self.duration_ns))
    }
}

impl Timed for Region {
    const SCANNED: &[&str] = &["rank", "thread", "name", "kind", "start_ns", "duration_ns"];

    fn rank(&self) -> Rank {
        self.rank
    }

    fn thread(&self) -> u32 {
        self.thread
    }

    fn extent(&self) -> Window {
        Window::lasting(self.start_ns, self.duration_ns)
    }
}
