//! Call paths written by hand, and the rows that have one.
//!
//! A path is text, outermost frame first: `main app.c:10 > solve solve.c:88 > libm.so.6!exp`. The
//! module is `app` unless one comes before a `!`, and the line may be missing. A function named
//! `MPI_…` is a frame of kind `mpi`, and one in a `.py` file of kind `python`.

use rankscope_trace::Rank;
use rankscope_trace::rows::{Frame, FrameKind, Io, IoOperation, Sample, SiteFrame, ThreadState};

use crate::draft::{Draft, push};

/// The time between two samples, as at the tracer's default rate.
pub const PERIOD_NS: i64 = 10_000_000;

fn frames(path: &str) -> impl DoubleEndedIterator<Item = Frame> {
    let frames = Vec::from_iter(path.split(" > ")).into_iter();
    frames.map(|text| {
        let (module, text) = text.split_once('!').unwrap_or(("app", text));
        let located = text.rsplit_once(' ').and_then(|(function, place)| {
            let (file, line) = place.rsplit_once(':')?;
            Some((function, Some(file), Some(line.parse().ok()?)))
        });
        let (function, file, line) = located.unwrap_or((text, None, None));
        let kind = match file {
            _ if function.starts_with("MPI_") => FrameKind::Mpi,
            _ if function == Frame::UNKNOWN_CALLERS => FrameKind::Unknown,
            Some(file) if file.ends_with(".py") => FrameKind::Python,
            _ => FrameKind::Native,
        };
        let (function, module, file) = (function.into(), module.into(), file.map(Into::into));
        Frame { function, module, file, line, kind, ..<_>::default() }
    })
}

impl Draft {
    /// The number of the path's innermost frame.
    pub fn frame(&mut self, path: &str) -> u32 {
        frames(path).fold(None, |parent, frame| Some(self.tree.add(parent, frame))).unwrap()
    }

    /// A new site, for a call that the path's innermost frame makes.
    pub fn site_at(&mut self, path: &str) -> Option<u32> {
        let site = self.next_site();
        for (Frame { function, module, file, line, .. }, depth) in frames(path).rev().zip(0..) {
            let function = Some(function);
            self.sites.push(SiteFrame { site, depth, function, file, line, module, offset: 0 });
        }
        Some(site)
    }

    /// One sample, which stands for the `duration_ns` up to `time_ns`.
    pub fn sample(
        &mut self,
        (rank, thread): (u32, u32),
        path: &str,
        time_ns: i64,
        duration_ns: i64,
    ) -> &mut Sample {
        let (rank, frame, state) = (Rank(rank), self.frame(path), ThreadState::Running);
        let sample = Sample { rank, thread, time_ns, duration_ns, state, frame, count: 1 };
        push(&mut self.samples, sample)
    }

    /// The thread computes there. Its samples cover exactly this time, and each lies inside it.
    pub fn running(&mut self, lane: (u32, u32), path: &str, start_ns: i64, end_ns: i64) {
        self.sampled(lane, path, ThreadState::Running, start_ns, end_ns);
    }

    /// As [`Self::running`], but the thread is asleep.
    pub fn blocked(&mut self, lane: (u32, u32), path: &str, start_ns: i64, end_ns: i64) {
        self.sampled(lane, path, ThreadState::Blocked, start_ns, end_ns);
    }

    fn sampled(&mut self, lane: (u32, u32), path: &str, state: ThreadState, from: i64, to: i64) {
        for start_ns in (from..to).step_by(PERIOD_NS as usize) {
            let end_ns = to.min(start_ns + PERIOD_NS);
            self.sample(lane, path, end_ns.min(to - 1), end_ns - start_ns).state = state;
        }
    }

    /// One operation by the rank's first thread, of no bytes and from no known site.
    pub fn io(
        &mut self,
        rank: u32,
        operation: IoOperation,
        file: &str,
        start_ns: i64,
        end_ns: i64,
    ) -> &mut Io {
        let (rank, path, duration_ns) = (Rank(rank), file.into(), end_ns - start_ns);
        let row = Io { rank, operation, path, start_ns, duration_ns, count: 1, ..<_>::default() };
        push(&mut self.io, row)
    }

    pub(crate) fn next_site(&self) -> u32 {
        self.sites.last().map_or(0, |last| last.site + 1)
    }

    pub(crate) fn sort_sampled(&mut self) {
        self.samples.sort_by_key(|sample| (sample.rank, sample.time_ns));
        self.io.sort_by_key(|row| (row.rank, row.start_ns));
    }
}
