//! Finds the step of a track in which each row of a table lies, in one pass over both.

use std::collections::VecDeque;

use rankscope_graph::tracks::{Code, Step, StepReader};
use rankscope_query::Window;
use rankscope_query::selection::Mask;
use rankscope_trace::rows::{FrameKind, Sample};
use rankscope_trace::{CallTree, Rank, Table, TraceError, View};
use rustc_hash::FxHashMap;

use crate::facts::Facts;

/// A step's computation. Rows are in real time, and the analysis may be of a shorter run.
pub struct Passed<'a, T> {
    pub track: u32,
    pub code: Code,
    /// As it really was.
    pub real: Step,
    /// What lies in the step, with its time.
    pub found: &'a [(i64, T)],
    analysed: Step,
    facts: &'a Facts<'a>,
}

impl<T> Passed<'_, T> {
    /// Its selected time, as the totals have it.
    pub fn ns(&self) -> i64 {
        computing_ns(&self.analysed, &self.facts.track(self.track).mask)
    }

    pub fn real_ns(&self) -> i64 {
        computing_ns(&self.real, self.facts.real_mask(self.track))
    }

    /// In real time. A loop of polls computes until its end.
    pub fn during(&self) -> Window {
        let Step { free_since_ns, span, .. } = self.real;
        Window::new(free_since_ns, if span.computing_ns > 0 { span.end_ns } else { span.start_ns })
    }

    pub fn lies_in(&self, times: &Mask) -> bool {
        let Window { start_ns, end_ns } = self.during();
        times.touches(start_ns, end_ns)
    }

    /// What lies in the computation, and not in the call after it.
    pub fn computing(&self) -> impl Iterator<Item = &T> {
        let end_ns = self.during().end_ns;
        self.found.iter().filter(move |found| found.0 <= end_ns).map(|found| &found.1)
    }
}

fn computing_ns(&Step { free_since_ns, span, .. }: &Step, mask: &Mask) -> i64 {
    mask.overlap(free_since_ns, span.start_ns)
        + mask.share_of(span.computing_ns, span.start_ns, span.end_ns)
}

/// Some tracks, as the rows of tables name them.
pub struct Threads {
    tracks: FxHashMap<(Rank, u32), u32>,
    /// In order.
    ranks: Vec<Rank>,
}

impl Threads {
    /// `tracks` are in order.
    pub fn of(facts: &Facts, tracks: &[u32]) -> Self {
        let thread = |&track: &u32| ((facts.rank(track), facts.track(track).lane.thread), track);
        let ranks = tracks.iter().map(|&track| facts.rank(track)).collect();
        Self { tracks: tracks.iter().map(thread).collect(), ranks }
    }

    pub fn track(&self, rank: Rank, thread: u32) -> Option<u32> {
        self.tracks.get(&(rank, thread)).copied()
    }

    /// Without the chunks that have only other ranks.
    pub fn table<V: View>(&self, facts: &Facts) -> Result<Table<V>, TraceError> {
        Ok(facts.trace.table()?.with_chunks(|chunk| {
            let first = self.ranks.partition_point(|rank| rank < chunk.ranks.start());
            self.ranks.get(first).is_some_and(|rank| chunk.ranks.contains(rank))
        }))
    }

    /// The track of a single sample outside MPI, in the selected time.
    pub fn computing(&self, facts: &Facts, tree: &CallTree, sample: &Sample) -> Option<u32> {
        let track = self.track(sample.rank, sample.thread)?;
        let counts = sample.count == 1
            && sample.duration_ns > 0
            && tree.get(sample.frame)?.kind != FrameKind::Mpi
            && facts.real_mask(track).touches(sample.time_ns, sample.time_ns);
        counts.then_some(track)
    }
}

struct Cursor<'a, T> {
    track: u32,
    /// The real steps, and those of the run without its waits for a processor. They pair up.
    readers: (StepReader<'a>, Option<StepReader<'a>>),
    /// Real and analysed. `None` before the first and after the last.
    steps: Option<[Step; 2]>,
    found: Vec<(i64, T)>,
}

impl<'a, T> Cursor<'a, T> {
    fn new(facts: &Facts<'a>, track: u32) -> Self {
        let retimed = facts.retiming.map(|_| facts.tracks.read(track as usize, ..));
        let readers = (facts.real_tracks.read(track as usize, ..), retimed);
        Self { track, readers, steps: None, found: Vec::new() }
    }

    /// Passes the steps that end before this time.
    fn advance(
        &mut self,
        facts: &Facts,
        time_ns: i64,
        visit: &mut impl FnMut(&Passed<T>),
    ) -> Result<(), TraceError> {
        loop {
            if let Some([real, analysed]) = self.steps {
                if real.span.end_ns >= time_ns {
                    return Ok(());
                }
                let (track, code, found) = (self.track, real.computation(), &self.found[..]);
                visit(&Passed { track, code, real, found, analysed, facts });
            }
            self.found.clear();
            self.steps = None;
            let Some(real) = self.readers.0.read()? else { return Ok(()) };
            let analysed = self.readers.1.as_mut().map_or(Ok(None), StepReader::read)?;
            self.steps = Some([real, analysed.unwrap_or(real)]);
        }
    }
}

/// Visits every step of the `tracks`, which are in order. `place` adds what a row stands for: each
/// with its track and its time.
pub fn walk<V: View, T>(
    facts: &Facts,
    tracks: &[u32],
    mut place: impl FnMut(&Threads, &V, &mut Vec<(u32, i64, T)>),
    mut visit: impl FnMut(&Passed<T>),
) -> Result<(), TraceError> {
    let threads = Threads::of(facts, tracks);
    let table = threads.table::<V>(facts)?;
    let mut cursors = VecDeque::from_iter(tracks.iter().map(|&track| Cursor::new(facts, track)));
    for chunk in table.chunks() {
        let mut placed = Vec::new();
        table.for_each_in(chunk, |row| place(&threads, row, &mut placed))?;
        placed.sort_by_key(|&(track, time_ns, _)| (track, time_ns));
        for (track, time_ns, what) in placed {
            // A rank's other threads may go on in the next chunk.
            while cursors.front().is_some_and(|first| facts.rank(first.track) < facts.rank(track)) {
                cursors[0].advance(facts, i64::MAX, &mut visit)?;
                cursors.pop_front();
            }
            let Ok(at) = cursors.binary_search_by_key(&track, |cursor| cursor.track) else {
                continue;
            };
            let cursor = &mut cursors[at];
            cursor.advance(facts, time_ns, &mut visit)?;
            if cursor.steps.is_some_and(|[real, _]| real.free_since_ns <= time_ns) {
                cursor.found.push((time_ns, what));
            }
        }
    }
    cursors.into_iter().try_for_each(|mut cursor| cursor.advance(facts, i64::MAX, &mut visit))
}

/// With the samples outside MPI.
pub fn walk_samples(
    facts: &Facts,
    tree: &CallTree,
    tracks: &[u32],
    visit: impl FnMut(&Passed<Sample>),
) -> Result<(), TraceError> {
    let place = |threads: &Threads, &sample: &Sample, placed: &mut Vec<_>| {
        let track = threads.computing(facts, tree, &sample);
        placed.extend(track.map(|track| (track, sample.time_ns, sample)));
    };
    walk(facts, tracks, place, visit)
}
