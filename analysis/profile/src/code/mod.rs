//! What the samples say: time by function, by line and by call path.

mod flame;
mod functions;
mod lines;
mod losses;
mod samples;
mod weight;

use rankscope_query::Window;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::FrameKind;
use rankscope_trace::{CallTree, TraceFolder};
use serde::Serialize;

pub use self::flame::{Flame, Node, NodeKind};
pub use self::functions::CodeRow;
use self::functions::Functions;
pub use self::lines::LineRow;
pub use self::losses::{Loss, OwnTimes, Work};
pub use self::weight::{Estimate, Weight, Weights};
use crate::Result;

/// The time of fewer samples is a guess: its standard error is above a third of it.
pub const FEWEST_SAMPLES: u64 = 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Code {
    /// The most time of its own first. MPI's functions have no row.
    #[serde(rename = "code")]
    pub rows: Vec<CodeRow>,
    pub sampling: Sampling,
    /// By file, then line.
    #[serde(skip)]
    pub lines: Vec<LineRow>,
    #[serde(skip)]
    pub flame: Flame,
}

/// What the figures rest on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub struct Sampling {
    /// Those of the selected ranks that have samples.
    pub ranks: usize,
    pub samples: u64,
    pub running_s: f64,
    pub blocked_s: f64,
    /// The part of `running_s` inside MPI calls.
    pub mpi_s: f64,
    /// The share of the samples whose outer callers are unknown.
    pub incomplete_share: f64,
    #[serde(skip)]
    pub all: Weights,
}

impl Code {
    /// Of the selected samples that lie in `window`.
    pub fn within(trace: &TraceFolder, scope: &Scope, window: Window) -> Result<Self> {
        let tree = CallTree::of(trace)?;
        let mut functions = Functions::of(&tree);
        let mut by_frame = vec![Weights::default(); tree.frames().len()];
        let mut ranks = 0;
        samples::by_rank(trace, scope, window, |rank, sums| {
            ranks += 1;
            functions.add(rank, sums);
            for (&frame, &weights) in sums {
                if let Some(sum) = by_frame.get_mut(frame as usize) {
                    *sum += weights;
                }
            }
        })?;
        let sampling = Sampling::of(&tree, &by_frame, ranks);
        let mut lines = lines::rows(&tree, &by_frame, &functions);
        let rows = functions.rows(&by_frame, &lines, &sampling);
        lines.sort_by_key(|row| (row.file, row.line, row.function));
        Ok(Self { rows, sampling, lines, flame: Flame::of(&tree, &by_frame) })
    }
}

impl Sampling {
    fn of(tree: &CallTree, by_frame: &[Weights], ranks: usize) -> Self {
        let (mut all, mut in_mpi, mut incomplete) = <(Weights, Weight, Weight)>::default();
        for (frame, &weights) in tree.frames().iter().zip(by_frame) {
            all += weights;
            if frame.kind == FrameKind::Mpi {
                in_mpi += weights.running;
            }
            let mut path = tree.path(frame.frame);
            if weights.both().samples > 0 && path.any(|outer| outer.kind == FrameKind::Unknown) {
                incomplete += weights.both();
            }
        }
        let samples = all.both().samples;
        Self {
            ranks,
            samples,
            running_s: all.running.time_s(),
            blocked_s: all.blocked.time_s(),
            mpi_s: in_mpi.time_s(),
            incomplete_share: incomplete.samples as f64 / samples.max(1) as f64,
            all,
        }
    }
}
