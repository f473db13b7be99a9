//! What the sweep tells of each step.

use rankscope_graph::tracks::{Dependency, Step};

use crate::causes::Arrival;

/// Keeps a clock of its own for each track, which travels with the signals.
pub trait Follower {
    /// The track begins a span. Returns its clock.
    fn enter(&mut self, track: usize, step: &Step) -> i64;

    /// For each wait of the span that is about to be left: the other end, if it is a known message's.
    #[inline(always)]
    fn depends_on(&mut self, _partner: Option<u32>) {}

    /// `arrivals` came while the span was open, and `bound` is the latest clock among the signals
    /// that bind it.
    fn leave(
        &mut self,
        track: usize,
        step: &Step,
        dependencies: &[Dependency],
        arrivals: &[Arrival],
        bound: i64,
    );
}
