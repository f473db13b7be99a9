//! Where a pass puts what it finds: into the tables, or only into the bounds for the clocks.

use rankscope_builder::matching::{MatchCounts, Outcome};
use rankscope_builder::{RowCounts, add_rows};
use rankscope_trace::rows::Matching;
use rankscope_trace::{TraceError, TraceWriter};
use serde::{Deserialize, Serialize};

use crate::clock::{Bounds, Clocks};

#[derive(Serialize, Deserialize)]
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
    /// `None` in the pass for the clocks.
    pub tables: Option<TraceWriter>,
    gathered: Gathered,
}

impl Sink {
    pub fn new(tables: Option<TraceWriter>, clocks: &Clocks) -> Self {
        Self { tables, gathered: Gathered::new(clocks) }
    }

    #[inline(always)]
    pub fn write(&mut self, add_rows: impl FnOnce(&mut TraceWriter)) {
        if let Some(tables) = &mut self.tables {
            add_rows(tables);
        }
    }

    /// In the pass for the clocks.
    pub fn bounds(&mut self) -> Option<&mut Bounds> {
        self.tables.is_none().then_some(&mut self.gathered.bounds)
    }

    #[inline(always)]
    pub fn add_outcome(&mut self, outcome: Outcome, clocks: &Clocks) {
        match (&mut self.tables, &outcome) {
            (Some(_), Outcome::Message { visible: false, .. }) => {}
            (Some(tables), Outcome::Message { message, .. }) => {
                self.gathered.matches.count(&outcome);
                tables.messages.push(*message);
            }
            (None, Outcome::Message { message, .. }) => {
                if let (Matching::Matched, Some(recv_ns)) = (message.matching, message.recv_ns) {
                    let [from, to] =
                        [message.src, message.dst].map(|rank| clocks.host_of(rank.index()));
                    self.gathered.bounds.add_message(from, message.send_ns, to, recv_ns);
                }
            }
            (_, Outcome::ReceiveAlone { .. }) => self.gathered.matches.count(&outcome),
        }
    }

    pub fn finish(mut self) -> Result<Gathered, TraceError> {
        self.tables.map(|tables| tables.finish(&mut self.gathered.rows)).transpose()?;
        Ok(self.gathered)
    }
}
