//! The critical path: back from the last thread to finish, and at each wait over to its partner.

use rankscope_trace::TraceError;
use rustc_hash::FxHashMap;

use super::history::Cause;
use super::{Facts, Wait, WaitLog};
use rankscope_graph::{Code, Step, StepReader};
use rankscope_query::Window;
use rankscope_query::names::{Landmark, Point};

const MOST_SEGMENTS: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PathSegment {
    pub lane: usize,
    pub during: Window,
}

#[derive(Default)]
pub struct CriticalPath {
    pub segments: Vec<PathSegment>,
    /// Shorter segments are only counted.
    shortest_ns: i64,
    pub times_ns: FxHashMap<Cause, i64>,
}

/// The rest of a tape that is read from its end, a block at a time.
struct Backwards<T> {
    block: Option<usize>,
    records: Vec<T>,
}

impl<T: Copy> Backwards<T> {
    /// The last record that begins before `time_ns`, which must not grow from call to call.
    fn last_before(
        &mut self,
        time_ns: i64,
        start_of: impl Fn(&T) -> i64,
        find: impl FnOnce() -> Option<usize>,
        read: impl FnOnce(usize) -> Result<Vec<T>, TraceError>,
    ) -> Result<Option<T>, TraceError> {
        if self.records.first().is_none_or(|first| start_of(first) >= time_ns) {
            let block = find();
            if std::mem::replace(&mut self.block, block) != block {
                self.records = block.map_or(Ok(Vec::new()), read)?;
            }
        }
        while self.records.pop_if(|last| start_of(last) >= time_ns).is_some() {}
        Ok(self.records.last().copied())
    }
}

impl CriticalPath {
    pub fn walk(facts: &Facts, log: &WaitLog, last_entry_ns: &[i64]) -> Result<Self, TraceError> {
        let (mut path, window) = (Self::default(), facts.window());
        let last = |&&lane: &&usize| {
            (last_entry_ns[lane].min(window.end_ns), facts.steps.lanes[lane].useful_ns())
        };
        let Some(&(mut lane)) = facts.selected.iter().max_by_key(last) else { return Ok(path) };
        let mut now_ns = window.end_ns.min(facts.lanes.all()[lane].recorded.end_ns);
        let mut waits = FxHashMap::<usize, Backwards<Wait>>::default();
        // Waits of no length could send it round in a circle.
        let mut jumps_in_place = 0;
        let mut tracks = Tracks { facts, steps: FxHashMap::default() };
        while now_ns > window.start_ns && jumps_in_place <= facts.lanes.all().len() {
            let wait = waits
                .entry(lane)
                .or_insert(Backwards { block: None, records: Vec::new() })
                .last_before(
                    now_ns,
                    |wait| wait.during.start_ns,
                    || log.block_before(lane, now_ns),
                    |block| log.read(lane, block),
                )?;
            let since_ns =
                wait.map_or(i64::MIN, |wait| wait.during.end_ns).clamp(window.start_ns, now_ns);
            let segment = PathSegment { lane, during: Window::new(since_ns, now_ns) };
            tracks.add_times(segment, &mut path.times_ns)?;
            path.keep(segment);
            jumps_in_place = if since_ns == now_ns { jumps_in_place + 1 } else { 0 };
            (lane, now_ns) = (wait.map_or(lane, |wait| wait.partner), since_ns);
        }
        path.segments.reverse();
        Ok(path)
    }

    fn keep(&mut self, segment: PathSegment) {
        while self.segments.len() >= MOST_SEGMENTS {
            self.shortest_ns = (2 * self.shortest_ns).max(1);
            self.segments.retain(|it| it.during.length_ns() > self.shortest_ns);
        }
        if segment.during.length_ns() > self.shortest_ns {
            self.segments.push(segment);
        }
    }
}

struct Tracks<'a> {
    facts: &'a Facts<'a>,
    /// Each step with the one before it.
    steps: FxHashMap<usize, Backwards<(i64, Point, Step)>>,
}

impl Tracks<'_> {
    fn add_times(
        &mut self,
        segment: PathSegment,
        times_ns: &mut FxHashMap<Cause, i64>,
    ) -> Result<(), TraceError> {
        let (PathSegment { lane, during }, steps) = (segment, self.facts.steps);
        let own = &steps.lanes[lane];
        let track =
            self.steps.entry(lane).or_insert(Backwards { block: None, records: Vec::new() });
        // A record covers a step and the computation before it, so a block's first one needs the last of the block before.
        let read = |block: usize| {
            let mut reader =
                StepReader::new(&steps.spilled, &own.tape, block.saturating_sub(1)..block);
            let mut before = (own.start_ns, Point(Landmark::Start as u32));
            while let Some(step) = reader.read()? {
                before = (step.end_ns, step.point);
            }
            let (mut reader, mut records) =
                (StepReader::new(&steps.spilled, &own.tape, block..block + 1), Vec::new());
            while let Some(step) = reader.read()? {
                records.push((before.0, before.1, step));
                before = (step.end_ns, step.point);
            }
            Ok(records)
        };
        let mut now_ns = during.end_ns;
        while now_ns > during.start_ns {
            let find = || {
                Some(
                    own.tape
                        .partition_point(|(_, it)| it.end_ns < now_ns)
                        .min(own.tape.len().checked_sub(1)?),
                )
            };
            let Some((free_ns, from, step)) =
                track.last_before(now_ns, |record| record.0, find, read)?
            else {
                break;
            };
            let part = |a: i64, b: i64| own.mask.overlap(a.max(during.start_ns), b.min(now_ns));
            let in_step_ns = part(step.start_ns, step.end_ns);
            let polling_ns = (in_step_ns as f64 * step.computing_ns as f64
                / (step.end_ns - step.start_ns).max(1) as f64) as i64;
            let computing =
                (Code::between(from, step.point), part(free_ns, step.start_ns) + polling_ns);
            for (code, ns) in [computing, (Code::inside(step.point), in_step_ns - polling_ns)] {
                if ns > 0 {
                    *times_ns.entry(Cause { lane: lane as u32, code }).or_default() += ns;
                }
            }
            now_ns = free_ns;
        }
        Ok(())
    }
}
