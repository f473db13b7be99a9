//! The critical path: back from the last track to finish, and at each wait over to its partner.

use rankscope_graph::tracks::{Code, Slice, Step};
use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::TraceError;
use rankscope_work::Steps;
use rustc_hash::FxHashMap;

use crate::facts::Facts;
use crate::sweep::Clocks;
use crate::wait_log::{Wait, WaitLog};
use crate::wait_times::Cause;

const MOST_SEGMENTS: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct PathSegment {
    pub lane: usize,
    pub during: Window,
}

#[derive(Default)]
pub struct CriticalPath {
    pub segments: Vec<PathSegment>,
    pub times_ns: FxHashMap<Cause, i64>,
}

/// The path through one slice, from its end.
#[derive(Default)]
struct Walk {
    segments: Vec<PathSegment>,
    most_segments: usize,
    /// Shorter segments are only counted.
    shortest_ns: i64,
    times_ns: FxHashMap<Cause, i64>,
}

/// The rest of a tape that is read from its end, a block at a time.
struct Backwards<T> {
    block: Option<usize>,
    records: Vec<T>,
}

impl<T: Copy> Backwards<T> {
    const UNREAD: Self = Self { block: None, records: Vec::new() };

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
    pub fn walk(
        facts: &Facts,
        log: &WaitLog,
        clocks: &[Clocks],
        slices: &[Slice],
        steps: &Steps,
    ) -> Result<Self, TraceError> {
        let mut path = Self::default();
        let mut window = facts.window();
        if facts.retiming.is_some() {
            let selected = facts.selected_tracks().flat_map(|track| track.mask.spans());
            window = selected.reduce(Window::hull).unwrap_or_default();
        }
        let streams = facts.streams.iter().filter(|&&track| facts.scope.has(facts.rank(track)));
        let last = facts.selected.iter().chain(streams).max_by_key(|&&track| {
            (
                clocks[track as usize].last_entry_ns.min(window.end_ns),
                facts.useful_ns(facts.track(track)),
            )
        });
        let Some(&last) = last else { return Ok(path) };
        let end_ns = window.end_ns.min(facts.track(last).lane.recorded.end_ns);
        // It passes each cut through the track that came last.
        let ends = slices.iter().filter_map(Slice::last_entry).chain([(last as usize, end_ns)]);
        let ends =
            Vec::from_iter(ends.map(|(track, ns)| (track, ns.min(end_ns).max(window.start_ns))));
        let tasks = Vec::from_iter(slices.iter().map(Slice::task));
        let walked = steps.run("path", &tasks, |slice, _| {
            let from_ns = slice.checked_sub(1).map_or(window.start_ns, |before| ends[before].1);
            let mut walk = Walk { most_segments: MOST_SEGMENTS / slices.len(), ..Walk::default() };
            walk.go_back(facts, log, ends[slice], from_ns)?;
            Ok::<_, TraceError>((walk.segments, Vec::from_iter(walk.times_ns)))
        })?;
        for (segments, times_ns) in walked {
            path.segments.extend(segments.into_iter().rev());
            times_ns
                .into_iter()
                .for_each(|(cause, ns)| *path.times_ns.entry(cause).or_default() += ns);
        }
        Ok(path)
    }

    /// By track: when the path is on it, in real time.
    pub fn real_times(&self, facts: &Facts) -> Vec<Mask> {
        let mut times = vec![Vec::new(); facts.tracks.all.len()];
        for &PathSegment { lane, during } in &self.segments {
            times[lane].push(facts.real_window(lane as u32, during));
        }
        times.into_iter().map(Mask::of).collect()
    }
}

impl Walk {
    fn go_back(
        &mut self,
        facts: &Facts,
        log: &WaitLog,
        (mut track, mut now_ns): (usize, i64),
        from_ns: i64,
    ) -> Result<(), TraceError> {
        let mut tapes = FxHashMap::default();
        // Waits of no length could send it round in a circle.
        let mut jumps_in_place = 0;
        while now_ns > from_ns && jumps_in_place <= facts.tracks.all.len() {
            let (waits, steps) =
                tapes.entry(track).or_insert((Backwards::UNREAD, Backwards::UNREAD));
            let find = || log.block_before(track, now_ns);
            let start_of = |wait: &Wait| wait.during.start_ns;
            let wait = waits.last_before(now_ns, start_of, find, |block| log.read(track, block))?;
            let since_ns = wait.map_or(i64::MIN, |wait| wait.during.end_ns).clamp(from_ns, now_ns);
            let segment = PathSegment { lane: track, during: Window::new(since_ns, now_ns) };
            self.add_times(facts, segment, steps)?;
            self.keep(segment);
            jumps_in_place = if since_ns == now_ns { jumps_in_place + 1 } else { 0 };
            track = wait.map_or(track, |wait| wait.partner);
            now_ns = since_ns;
        }
        Ok(())
    }

    fn keep(&mut self, segment: PathSegment) {
        while self.segments.len() >= self.most_segments {
            self.shortest_ns = (2 * self.shortest_ns).max(1);
            self.segments.retain(|kept| kept.during.length_ns() > self.shortest_ns);
        }
        if segment.during.length_ns() > self.shortest_ns {
            self.segments.push(segment);
        }
    }

    fn add_times(
        &mut self,
        facts: &Facts,
        PathSegment { lane: number, during }: PathSegment,
        steps: &mut Backwards<Step>,
    ) -> Result<(), TraceError> {
        let track = &facts.tracks.all[number];
        let read = |block| {
            let mut reader = facts.tracks.read(number, block..=block);
            let mut steps = Vec::with_capacity(512);
            while let Some(step) = reader.read()? {
                steps.push(step);
            }
            Ok(steps)
        };
        let mut now_ns = during.end_ns;
        while now_ns > during.start_ns {
            let find = || {
                let ended = track.blocks.partition_point(|(_, extent)| extent.end_ns < now_ns);
                Some(ended.min(track.blocks.len().checked_sub(1)?))
            };
            let Some(step) = steps.last_before(now_ns, |step| step.free_since_ns, find, read)?
            else {
                break;
            };
            let span = step.span;
            let part = |a: i64, b: i64| track.mask.overlap(a.max(during.start_ns), b.min(now_ns));
            let inside_ns = part(span.start_ns, span.end_ns);
            let length_ns = (span.end_ns - span.start_ns).max(1);
            let polling_ns =
                (inside_ns as f64 * span.computing_ns as f64 / length_ns as f64) as i64;
            let computing =
                (step.computation(), part(step.free_since_ns, span.start_ns) + polling_ns);
            for (code, ns) in [computing, (Code::inside(span.point), inside_ns - polling_ns)] {
                if ns > 0 {
                    *self.times_ns.entry(Cause { track: number as u32, code }).or_default() += ns;
                }
            }
            now_ns = step.free_since_ns;
        }
        Ok(())
    }
}
