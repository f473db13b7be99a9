//! Where a stretch of a pass puts what it finds.

use std::sync::Arc;

use rankscope_builder::matching::{MatchCounts, Outcome, SpillFile};
use rankscope_builder::{RowCounts, add_rows};
use rankscope_trace::rows::Matching;
use rankscope_trace::{TraceError, TraceWriter};
use serde::{Deserialize, Serialize};

use super::call_rows::CallRows;
use crate::clock::{Bounds, Clocks};

/// On several hosts the clocks follow from the traffic, so the rows with times must wait for them.
#[derive(Clone, Copy, PartialEq)]
pub enum Half {
    /// Requests, sends, receives and collectives, and the bounds for the clocks.
    Traffic,
    /// All that has a time.
    Timeline,
    Both,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Gathered {
    pub rows: RowCounts,
    pub matches: MatchCounts,
    pub bounds: Bounds,
}

impl Gathered {
    pub fn new(clocks: &Clocks) -> Self {
        Self {
            rows: RowCounts::new(),
            matches: MatchCounts::default(),
            bounds: clocks.empty_bounds(),
        }
    }

    pub fn absorb(&mut self, other: Self) {
        add_rows(&mut self.rows, other.rows);
        self.matches.absorb(other.matches);
        self.bounds.absorb(other.bounds);
    }
}

pub struct Sink {
    half: Half,
    pub tables: Option<TraceWriter>,
    pub calls: Option<CallRows>,
    /// For the queue depths that follow from the messages.
    pub derived: Option<TraceWriter>,
    pub spill: Option<Arc<SpillFile>>,
    gathered: Gathered,
}

impl Sink {
    /// One that takes nothing until it is given `tables`, as for a stretch that is only skimmed.
    pub fn closed(half: Half, clocks: &Clocks) -> Self {
        let (tables, calls, derived, spill) = Default::default();
        Self { half, tables, calls, derived, spill, gathered: Gathered::new(clocks) }
    }

    pub fn is_closed(&self) -> bool {
        self.tables.is_none()
    }

    /// For the rows of [`Half::Timeline`].
    #[inline(always)]
    pub fn write(&mut self, add_rows: impl FnOnce(&mut TraceWriter)) {
        if self.half != Half::Traffic {
            self.write_traffic(add_rows);
        }
    }

    #[inline(always)]
    pub fn write_traffic(&mut self, add_rows: impl FnOnce(&mut TraceWriter)) {
        if let Some(tables) = &mut self.tables {
            add_rows(tables);
        }
    }

    pub fn bounds(&mut self) -> Option<&mut Bounds> {
        (self.half == Half::Traffic && !self.is_closed()).then_some(&mut self.gathered.bounds)
    }

    #[inline(always)]
    pub fn add_outcome(&mut self, outcome: &Outcome, clocks: &Clocks) {
        match outcome {
            Outcome::Message { message, .. } if self.half == Half::Traffic => {
                if let (Matching::Matched, Some(recv_ns)) = (message.matching, message.recv_ns) {
                    let [from, to] =
                        [message.src, message.dst].map(|rank| clocks.host_of(rank.index()));
                    self.gathered.bounds.add_message(from, message.send_ns, to, recv_ns);
                }
            }
            Outcome::Message { visible: false, .. } => {}
            Outcome::Message { message, .. } => {
                self.gathered.matches.count(outcome);
                self.write_traffic(|tables| tables.messages.push_with(|| *message));
            }
            Outcome::ReceiveAlone { .. } => self.gathered.matches.count(outcome),
        }
    }

    pub fn finish(mut self) -> Result<Gathered, TraceError> {
        let rows = &mut self.gathered.rows;
        self.calls.map(|calls| calls.finish(rows)).transpose()?;
        [self.tables, self.derived]
            .into_iter()
            .flatten()
            .try_for_each(|tables| tables.finish(rows))?;
        Ok(self.gathered)
    }
}
