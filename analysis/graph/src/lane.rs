//! Writes one thread's steps, and adds up its time by code.

use rustc_hash::FxHashMap;

use super::edge::Edge;
use super::{Spill, Step, Tape, TapeWriter};
use rankscope_query::names::{Landmark, Point};
use rankscope_query::selection::Mask;

/// A piece of the program: the computation between two points, or the time inside one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Code(u64);

const INSIDE: u32 = u32::MAX;

impl Code {
    pub fn between(from: Point, to: Point) -> Self {
        Self(u64::from(from.0) << 32 | u64::from(to.0))
    }

    pub fn inside(point: Point) -> Self {
        Self::between(Point(INSIDE), point)
    }

    /// `None` for the time inside a point.
    pub fn from(self) -> Option<Point> {
        Some(Point((self.0 >> 32) as u32)).filter(|point| point.0 != INSIDE)
    }

    pub fn to(self) -> Point {
        Point(self.0 as u32)
    }
}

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

pub struct LaneSteps {
    pub tape: Tape,
    /// When the thread's first computation begins.
    pub start_ns: i64,
    /// The selected time in which the rank was recorded.
    pub mask: Mask,
    /// Within the mask.
    pub totals: FxHashMap<Code, Total>,
    pub steps: u64,
}

impl LaneSteps {
    pub fn useful_ns(&self) -> i64 {
        self.totals
            .iter()
            .filter(|(code, _)| code.from().is_some())
            .map(|(_, total)| total.ns)
            .sum()
    }
}

/// Some computation, and the step that ends it.
struct Turn {
    code: Code,
    before: Total,
    inside: Total,
    /// The one that followed it last, and probably will again.
    next: usize,
}

pub struct LaneWriter {
    tape: TapeWriter,
    mask: Mask,
    turns: Vec<Turn>,
    places: FxHashMap<Code, usize>,
    last_turn: usize,
    /// `None` until the first step, for a thread that starts with it.
    start_ns: Option<i64>,
    last: Step,
    steps: u64,
}

impl LaneWriter {
    pub fn new(mask: Mask, start_ns: Option<i64>) -> Self {
        let end_ns = start_ns.unwrap_or(i64::MIN);
        let last = Step { end_ns, point: Point(Landmark::Start as u32), ..Step::default() };
        Self {
            tape: TapeWriter::default(),
            mask,
            turns: Vec::new(),
            places: FxHashMap::default(),
            last_turn: 0,
            start_ns,
            last,
            steps: 0,
        }
    }

    /// A step that overlaps the last one is cut. `calls` has the number and the bytes of its calls.
    #[inline]
    pub fn write(&mut self, mut step: Step, calls: Total, edges: &[Edge], spill: &Spill) {
        let from_ns = self.last.end_ns.max(*self.start_ns.get_or_insert(step.start_ns));
        step.start_ns = step.start_ns.max(from_ns);
        step.end_ns = step.end_ns.max(step.start_ns);
        step.computing_ns = step.computing_ns.min(step.end_ns - step.start_ns);
        step.write(edges, &mut self.tape, spill);
        if self.mask.touches(from_ns, step.end_ns) {
            let code = Code::between(self.last.point, step.point);
            let guess = self
                .turns
                .get(self.last_turn)
                .map(|last| last.next)
                .filter(|&at| self.turns[at].code == code);
            self.last_turn = guess.unwrap_or_else(|| self.find_turn(code));
            let Turn { before, inside, .. } = &mut self.turns[self.last_turn];
            let part = |ns| self.mask.share_of(ns, step.start_ns, step.end_ns);
            let ns = self.mask.overlap(from_ns, step.start_ns) + part(step.computing_ns);
            before.add(Total { ns, count: 1, bytes: 0, longest_ns: ns });
            if self.mask.touches(step.start_ns, step.end_ns) {
                inside.add(Total { ns: part(step.inside_ns()), ..calls });
            }
        }
        self.last = step;
        self.steps += 1;
    }

    #[inline(never)]
    fn find_turn(&mut self, code: Code) -> usize {
        let at = *self.places.entry(code).or_insert(self.turns.len());
        if at == self.turns.len() {
            self.turns.push(Turn {
                code,
                before: Total::default(),
                inside: Total::default(),
                next: at,
            });
        }
        self.turns[self.last_turn].next = at;
        at
    }

    pub fn finish(self, spill: &Spill) -> LaneSteps {
        let mut totals = FxHashMap::<_, Total>::default();
        for Turn { code, before, inside, .. } in self.turns {
            totals.insert(code, before);
            totals.entry(Code::inside(code.to())).or_default().add(inside);
        }
        let Self { mask, steps, .. } = self;
        LaneSteps {
            tape: self.tape.finish(spill),
            start_ns: self.start_ns.unwrap_or(0),
            mask,
            totals,
            steps,
        }
    }
}
