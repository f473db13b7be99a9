//! One call or OpenMP construct on a tape. The time between two steps is computation.

use std::ops::Range;

use rankscope_trace::TraceError;

use super::edge::Edge;
use super::spill::Place;
use super::{Spill, Spilled, Tape, TapeWriter, Varints};
use rankscope_query::Window;
use rankscope_query::names::Point;

#[derive(Debug, Clone, Copy, Default)]
pub struct Step {
    pub start_ns: i64,
    pub end_ns: i64,
    /// Computation between the polls of a run of them.
    pub computing_ns: i64,
    pub point: Point,
}

impl Step {
    #[inline(always)]
    pub fn inside_ns(&self) -> i64 {
        self.end_ns - self.start_ns - self.computing_ns
    }

    #[inline(always)]
    pub(super) fn write(&self, edges: &[Edge], tape: &mut TapeWriter, spill: &Spill) {
        tape.begin(spill, self.start_ns, self.end_ns);
        tape.bytes.put(self.point.0.into());
        tape.bytes.put((edges.len() as u64) << 1 | u64::from(self.computing_ns > 0));
        if self.computing_ns > 0 {
            tape.bytes.put(self.computing_ns as u64);
        }
        for edge in edges {
            edge.write(&mut tape.bytes);
        }
    }
}

pub struct StepReader<'a> {
    spilled: &'a Spilled,
    blocks: &'a [(Place, Window)],
    bytes: Varints,
    previous_ns: i64,
    /// Of the step that was read last.
    pub(super) edges: Vec<Edge>,
}

impl<'a> StepReader<'a> {
    pub fn new(spilled: &'a Spilled, tape: &'a Tape, blocks: Range<usize>) -> Self {
        Self {
            spilled,
            blocks: &tape[blocks],
            bytes: Varints::default(),
            previous_ns: 0,
            edges: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<Step>, TraceError> {
        if self.bytes.is_read() {
            let Some(&(place, extent)) = self.blocks.split_off_first() else { return Ok(None) };
            self.bytes.load(self.spilled, place)?;
            self.previous_ns = extent.start_ns;
        }
        let times = self.bytes.get_times(self.previous_ns);
        let (point, head) = (Point(self.bytes.get() as u32), self.bytes.get());
        let computing_ns = if head & 1 == 1 { self.bytes.get() as i64 } else { 0 };
        self.edges.clear();
        for _ in 0..head >> 1 {
            self.edges.push(Edge::read(&mut self.bytes));
        }
        self.previous_ns = times.end;
        Ok(Some(Step { start_ns: times.start, end_ns: times.end, computing_ns, point }))
    }
}
