//! Writes one track's spans, and adds up its time by code.

use rankscope_query::Lane;
use rankscope_query::names::{Landmark, Point};
use rankscope_query::selection::Mask;
use rustc_hash::FxHashMap;

use super::dependency::Dependency;
use super::span::{Code, Span, Step};
use crate::tape::{Block, Spill, TapeWriter};

#[derive(Debug, Clone, Copy, Default)]
pub struct Total {
    pub ns: i64,
    pub count: u64,
    pub bytes: u64,
    /// Of one computation.
    pub longest_ns: i64,
}

impl Total {
    pub fn add(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.longest_ns = self.longest_ns.max(other.longest_ns);
    }
}

pub struct Track {
    /// Whose it is.
    pub lane: Lane,
    /// In the order of time.
    pub blocks: Vec<Block>,
    /// The selected time in which the rank was recorded.
    pub mask: Mask,
    /// Within the mask.
    pub totals: FxHashMap<Code, Total>,
    pub steps: u64,
}

impl Track {
    pub fn computations(&self) -> impl Iterator<Item = (Code, &Total)> {
        let totals = self.totals.iter().map(|(&code, total)| (code, total));
        totals.filter(|(code, _)| code.is_computation())
    }

    pub fn useful_ns(&self) -> i64 {
        self.computations().map(|(_, total)| total.ns).sum()
    }
}

/// The totals of all steps with one computation.
struct StepTotals {
    code: Code,
    before: Total,
    inside: Total,
    /// The one that followed it last, and probably will again.
    next: usize,
}

pub struct TrackWriter {
    track: Track,
    tape: TapeWriter,
    totals: Vec<StepTotals>,
    places: FxHashMap<Code, usize>,
    last_place: usize,
    /// `None` until the first span, for a track that starts with it.
    free_since_ns: Option<i64>,
    previous: Point,
    open_requests: i32,
}

impl TrackWriter {
    pub fn new(lane: Lane, mask: Mask, start_ns: Option<i64>) -> Self {
        Self {
            track: Track { lane, blocks: Vec::new(), mask, totals: FxHashMap::default(), steps: 0 },
            tape: TapeWriter::default(),
            totals: Vec::new(),
            places: FxHashMap::default(),
            last_place: 0,
            free_since_ns: start_ns,
            previous: Point(Landmark::Start as u32),
            open_requests: 0,
        }
    }

    /// A span that overlaps the last one is cut. `calls` has the number and the bytes of its calls.
    #[inline]
    pub fn write(&mut self, mut span: Span, calls: Total, ends: &[Dependency], spill: &Spill) {
        let free_since_ns = self.free_since_ns.unwrap_or(span.start_ns);
        span.start_ns = span.start_ns.max(free_since_ns);
        span.end_ns = span.end_ns.max(span.start_ns);
        span.computing_ns = span.computing_ns.min(span.end_ns - span.start_ns);
        let has_open_requests = self.open_requests > 0;
        let step = Step { free_since_ns, previous: self.previous, has_open_requests, span };
        step.write(ends, &mut self.tape, spill);
        for end in ends.iter().filter(|end| end.sync().is_of_message() && end.uses > 0) {
            self.open_requests += if end.is_signal() { 1 } else { -1 };
        }
        if self.track.mask.touches(free_since_ns, span.end_ns) {
            self.add_up(&step, calls);
        }
        self.free_since_ns = Some(span.end_ns);
        self.previous = span.point;
        self.track.steps += 1;
    }

    #[inline(always)]
    fn add_up(&mut self, step: &Step, calls: Total) {
        let (code, span) = (step.computation(), &step.span);
        let guess = self.totals.get(self.last_place).map(|last| last.next);
        let guess = guess.filter(|&place| self.totals[place].code == code);
        self.last_place = guess.unwrap_or_else(|| self.place_of(code));
        let StepTotals { before, inside, .. } = &mut self.totals[self.last_place];
        let mask = &self.track.mask;
        let part = |ns| mask.share_of(ns, span.start_ns, span.end_ns);
        let ns = mask.overlap(step.free_since_ns, span.start_ns) + part(span.computing_ns);
        before.add(Total { ns, count: 1, bytes: 0, longest_ns: ns });
        if mask.touches(span.start_ns, span.end_ns) {
            inside.add(Total { ns: part(span.inside_ns()), ..calls });
        }
    }

    #[inline(never)]
    fn place_of(&mut self, code: Code) -> usize {
        let next = *self.places.entry(code).or_insert(self.totals.len());
        if next == self.totals.len() {
            let (before, inside) = Default::default();
            self.totals.push(StepTotals { code, before, inside, next });
        }
        self.totals[self.last_place].next = next;
        next
    }

    pub fn finish(mut self, spill: &Spill) -> Track {
        for StepTotals { code, before, inside, .. } in self.totals {
            self.track.totals.insert(code, before);
            self.track.totals.entry(Code::inside(code.to())).or_default().add(inside);
        }
        Track { blocks: self.tape.finish(spill), ..self.track }
    }
}
