//! Writes one track's spans, and adds up its time by code.

use rankscope_query::names::{Landmark, Point};
use rankscope_query::selection::Mask;
use rankscope_query::{Lane, Window};
use rustc_hash::FxHashMap;

use super::cuts::Cut;
use super::dependency::Dependency;
use super::span::{Code, Span, Step, StepWriter};
use crate::pages::End;
use crate::tape::{Block, Spill};

#[derive(Debug, Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Total {
    pub ns: i64,
    pub count: u64,
    pub bytes: u64,
    /// Of one computation.
    pub longest_ns: i64,
    /// The part of `ns` in empty polls that the program did not wait on, and their number. Of a
    /// computation, the part between the polls of a loop that waited.
    pub polling_ns: i64,
    pub polls: u64,
}

impl Total {
    /// By how much the longest computation exceeds the mean.
    pub fn longest_excess_ns(&self) -> i64 {
        self.longest_ns - self.ns / self.count.max(1) as i64
    }

    pub fn add(&mut self, other: Self) {
        self.ns = self.ns.saturating_add(other.ns);
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.longest_ns = self.longest_ns.max(other.longest_ns);
        self.polling_ns = self.polling_ns.saturating_add(other.polling_ns);
        self.polls = self.polls.saturating_add(other.polls);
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
    pub(super) cuts: Vec<Cut>,
    /// As in a [`Cut`], at its end.
    pub(super) net_sent: i64,
}

/// What one task has written of a track.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Stretch {
    blocks: Vec<Block>,
    totals: Vec<(Code, Total)>,
    steps: u64,
    cuts: Vec<Cut>,
    net_sent: i64,
    mask: Vec<Window>,
}

impl Track {
    pub(super) fn new(lane: Lane) -> Self {
        let (blocks, mask, totals, steps, cuts, net_sent) = Default::default();
        Self { lane, blocks, mask, totals, steps, cuts, net_sent }
    }

    pub(super) fn append(&mut self, stretch: Stretch) {
        let Stretch { blocks, totals, steps, cuts, net_sent, mask } = stretch;
        self.cuts.extend(cuts.into_iter().map(|cut| Cut {
            next_block: self.blocks.len() + cut.next_block,
            net_sent: self.net_sent + cut.net_sent,
            ..cut
        }));
        self.net_sent += net_sent;
        self.blocks.extend(blocks);
        totals
            .into_iter()
            .for_each(|(code, total)| self.totals.entry(code).or_default().add(total));
        (self.steps, self.mask) = (self.steps + steps, Mask::of(mask));
    }

    pub fn computations(&self) -> impl Iterator<Item = (Code, &Total)> {
        let totals = self.totals.iter().map(|(&code, total)| (code, total));
        totals.filter(|(code, _)| code.is_computation())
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

/// Adds up a track's time by code.
#[derive(Default)]
pub struct Totals {
    steps: Vec<StepTotals>,
    places: FxHashMap<Code, usize>,
    last_place: usize,
}

impl Totals {
    /// `calls` has the numbers and the bytes of the span's calls.
    #[inline(always)]
    pub fn add(&mut self, step: &Step, calls: Total, mask: &Mask) {
        let (code, span) = (step.computation(), &step.span);
        if !mask.touches(step.free_since_ns, span.end_ns) {
            return;
        }
        let guess = self.steps.get(self.last_place).map(|last| last.next);
        let guess = guess.filter(|&place| self.steps[place].code == code);
        self.last_place = guess.unwrap_or_else(|| self.place_of(code));
        let StepTotals { before, inside, .. } = &mut self.steps[self.last_place];
        let part = |ns| mask.share_of(ns, span.start_ns, span.end_ns);
        let ns = mask.overlap(step.free_since_ns, span.start_ns) + part(span.computing_ns);
        let polling_ns = if calls.polls == 0 { part(span.computing_ns) } else { 0 };
        before.add(Total { ns, count: 1, longest_ns: ns, polling_ns, ..Total::default() });
        if mask.touches(span.start_ns, span.end_ns) {
            let ns = part(span.inside_ns());
            inside.add(Total { ns, polling_ns: if calls.polls > 0 { ns } else { 0 }, ..calls });
        }
    }

    #[inline(never)]
    fn place_of(&mut self, code: Code) -> usize {
        let next = *self.places.entry(code).or_insert(self.steps.len());
        if next == self.steps.len() {
            let (before, inside) = Default::default();
            self.steps.push(StepTotals { code, before, inside, next });
        }
        self.steps[self.last_place].next = next;
        next
    }

    pub fn by_code(self) -> FxHashMap<Code, Total> {
        let mut all = FxHashMap::<_, Total>::default();
        for StepTotals { code, before, inside, .. } in self.steps {
            all.insert(code, before);
            all.entry(Code::inside(code.to())).or_default().add(inside);
        }
        all
    }
}

pub struct TrackWriter {
    written: Stretch,
    mask: Mask,
    tape: StepWriter,
    totals: Totals,
    /// `None` until the first span, for a track that starts with it.
    free_since_ns: Option<i64>,
    previous: Point,
    open_requests: i32,
    /// See [`Cut::every`].
    cut_every: Option<u64>,
}

impl TrackWriter {
    pub fn new(mask: Mask, start_ns: Option<i64>, cut_every: Option<u64>) -> Self {
        let (written, tape, totals, open_requests) = Default::default();
        let previous = Point(Landmark::Start as u32);
        Self {
            written,
            mask,
            tape,
            totals,
            free_since_ns: start_ns,
            previous,
            open_requests,
            cut_every,
        }
    }

    /// Forgets what it has written, which is another task's, and goes on from there.
    pub fn restart(&mut self, open_requests: i32) {
        (self.written, self.tape, self.totals) = Default::default();
        self.open_requests = open_requests;
    }

    /// A span that overlaps the last one is cut. `calls` has the number and the bytes of its calls.
    #[inline(always)]
    pub fn write(&mut self, mut span: Span, calls: Total, ends: &[Dependency], spill: &Spill) {
        let free_since_ns = self.free_since_ns.unwrap_or(span.start_ns);
        span.start_ns = span.start_ns.max(free_since_ns);
        span.end_ns = span.end_ns.max(span.start_ns);
        span.computing_ns = span.computing_ns.min(span.end_ns - span.start_ns);
        let has_open_requests = self.open_requests > 0;
        let step = Step { free_since_ns, previous: self.previous, has_open_requests, span };
        self.tape.write(&step, ends, spill);
        self.open_requests += ends.iter().map(End::opens).sum::<i32>();
        self.totals.add(&step, calls, &self.mask);
        self.free_since_ns = Some(span.end_ns);
        self.previous = span.point;
        self.written.steps += 1;
        self.written.net_sent += i64::from(ends.iter().map(Dependency::sends).sum::<i32>());
        if let Some(sync) = self.cut_every.and_then(|every| Cut::sync_of(&step, ends, every)) {
            let next_block = self.tape.tape.end_block(spill);
            self.written.cuts.push(Cut { sync, span, next_block, net_sent: self.written.net_sent });
        }
    }

    pub fn finish(self, spill: &Spill) -> Stretch {
        let (blocks, mask) = (self.tape.tape.finish(spill), self.mask.spans().collect());
        Stretch { blocks, totals: Vec::from_iter(self.totals.by_code()), mask, ..self.written }
    }
}
