//! Spans on a tape. The time between two of them is computation.

use rankscope_query::Window;
use rankscope_query::names::Point;
use rankscope_trace::TraceError;

use super::dependency::{Dependency, Earlier};
use crate::pages::End;
use crate::tape::{Block, Spill, Spilled, TapeReader, TapeWriter};

/// A piece of the program: the computation between two points, or the time inside one.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Code(u64);

const INSIDE: Point = Point(u32::MAX);

impl Code {
    #[inline]
    pub fn between(from: Point, to: Point) -> Self {
        Self(u64::from(from.0) << 32 | u64::from(to.0))
    }

    #[inline]
    pub fn inside(point: Point) -> Self {
        Self::between(INSIDE, point)
    }

    /// `None` for the time inside a point.
    pub fn from(self) -> Option<Point> {
        Some(Point((self.0 >> 32) as u32)).filter(|&point| point != INSIDE)
    }

    pub fn to(self) -> Point {
        Point(self.0 as u32)
    }

    pub fn is_computation(self) -> bool {
        self.from().is_some()
    }
}

/// A stretch of a track in which it does not compute: a call, a run of polls, an OpenMP barrier.
#[derive(Debug, Clone, Copy, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Span {
    pub start_ns: i64,
    pub end_ns: i64,
    /// Computation between the polls of a run of them.
    pub computing_ns: i64,
    pub point: Point,
}

impl Span {
    pub(super) fn new(Window { start_ns, end_ns }: Window, point: Point) -> Self {
        Self { start_ns, end_ns, computing_ns: 0, point }
    }

    #[inline(always)]
    pub fn inside_ns(&self) -> i64 {
        self.end_ns - self.start_ns - self.computing_ns
    }
}

/// A span from a table other than that of the calls, on one of its rank's threads.
pub struct ExtraSpan {
    pub thread: u32,
    pub span: Span,
    pub dependencies: Vec<Dependency>,
}

/// Some computation, and the span that ends it. It needs nothing from the steps before.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Step {
    pub free_since_ns: i64,
    pub previous: Point,
    /// Sends or receives were under way during the computation.
    pub has_open_requests: bool,
    pub span: Span,
}

impl Step {
    #[inline(always)]
    pub fn computation(&self) -> Code {
        Code::between(self.previous, self.span.point)
    }
}

#[derive(Default)]
pub(super) struct StepWriter {
    pub tape: TapeWriter,
    earlier: Earlier,
}

impl StepWriter {
    #[inline(always)]
    pub fn write(&mut self, step: &Step, dependencies: &[Dependency], spill: &Spill) {
        let (Span { start_ns, end_ns, computing_ns, point }, tape) = (step.span, &mut self.tape);
        // So a reader can start at any block.
        if tape.begin(spill, start_ns, end_ns) {
            tape.bytes.put((start_ns - step.free_since_ns) as u64);
            tape.bytes.put(step.previous.0.into());
            self.earlier = Earlier::default();
        }
        let flags = u64::from(step.has_open_requests) << 1 | u64::from(computing_ns > 0);
        tape.bytes.put(point.0.into());
        tape.bytes.put((dependencies.len() as u64) << 2 | flags);
        if computing_ns > 0 {
            tape.bytes.put(computing_ns as u64);
        }
        for dependency in dependencies {
            dependency.write(&mut self.earlier, &mut tape.bytes);
        }
    }
}

pub struct StepReader<'a> {
    tape: TapeReader<'a>,
    free_since_ns: i64,
    previous: Point,
    earlier: Earlier,
    /// Of the step that was read last.
    pub dependencies: Vec<Dependency>,
}

impl<'a> StepReader<'a> {
    pub(super) fn new(spilled: &'a Spilled, blocks: &'a [Block]) -> Self {
        let tape = TapeReader::new(spilled, blocks);
        Self {
            tape,
            free_since_ns: 0,
            previous: Point(0),
            earlier: Earlier::default(),
            dependencies: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Step>, TraceError> {
        let Some((Window { start_ns, end_ns }, opens_block)) = self.tape.begin()? else {
            return Ok(None);
        };
        let bytes = &mut self.tape.bytes;
        if opens_block {
            self.free_since_ns = start_ns - bytes.get() as i64;
            self.previous = Point(bytes.get() as u32);
            self.earlier = Earlier::default();
        }
        let point = Point(bytes.get() as u32);
        let head = bytes.get();
        let computing_ns = if head & 1 == 1 { bytes.get() as i64 } else { 0 };
        self.dependencies.clear();
        for _ in 0..head >> 2 {
            self.dependencies.push(Dependency::read(&mut self.earlier, bytes));
        }
        Ok(Some(Step {
            free_since_ns: std::mem::replace(&mut self.free_since_ns, end_ns),
            previous: std::mem::replace(&mut self.previous, point),
            has_open_requests: head & 2 != 0,
            span: Span { start_ns, end_ns, computing_ns, point },
        }))
    }
}
