//! Walks through the receives of one rank, and matches them.

use std::io;
use std::sync::Arc;

use rankscope_builder::matching::{Bookmark, DerivedQueues, Outcome, RunOperations, SpillFile};
use rankscope_trace::Rank;

use crate::clock::Clocks;
use crate::parts::Part;
use crate::replay::Sink;
use crate::walk::Walk;

/// How many outcomes are told of at once.
const STRIDE: u64 = 1 << 16;

pub struct RankMatching<'a> {
    pub dst: Rank,
    pub operations: &'a RunOperations,
    pub clocks: &'a Clocks,
    pub parts: &'a [Part],
    /// By part.
    pub spills: &'a [Arc<SpillFile>],
    pub on_outcomes: &'a (dyn Fn(u64) + Sync),
}

#[derive(Clone, Default)]
pub struct MatchingState {
    mark: Bookmark,
    may_change: bool,
}

/// A stretch ends after some receives. One that derives queue depths must be the only one.
impl Walk for RankMatching<'_> {
    type State = MatchingState;
    type Piece = ();

    fn start(&self) -> MatchingState {
        MatchingState::default()
    }

    fn cuts(&self, state: &MatchingState, stretches: usize) -> Vec<u64> {
        let done = state.mark.receives;
        let each = self.operations.receives(self.dst).saturating_sub(done) / stretches as u64;
        (1..stretches as u64).map(|number| done + number * each).collect()
    }

    fn advance(
        &self,
        state: &mut MatchingState,
        until: Option<u64>,
        sink: &mut Sink,
    ) -> io::Result<()> {
        let (&Self { dst, operations, clocks, parts, spills, .. }, stretch) =
            (self, (&mut state.mark, until));
        let spill_of =
            |rank: Rank| &*spills[parts.partition_point(|part| part.ranks.end <= rank.0)];
        if sink.is_closed() {
            let note = |outcome: Outcome| state.may_change |= !outcome.is_final();
            return operations.match_destination(dst, stretch, spill_of, |_, ticks| ticks, note);
        }
        let (mut seen, mut queues) = (0_u64, DerivedQueues::default());
        let clock = |rank: Rank, ticks: i64| clocks.of_rank(rank.index()).ns(ticks.cast_unsigned());
        operations.match_destination(
            dst,
            stretch,
            spill_of,
            clock,
            #[inline(always)]
            |outcome| {
                seen += 1;
                if seen.is_multiple_of(STRIDE) {
                    (self.on_outcomes)(STRIDE);
                }
                if sink.derived.is_some() {
                    queues.add(&outcome);
                }
                state.may_change |= !outcome.is_final();
                sink.add_outcome(&outcome, clocks);
            },
        )?;
        if let Some(tables) = &mut sink.derived {
            tables.states.extend(queues.into_rows(dst));
        }
        Ok(())
    }

    fn is_final(&self, state: &MatchingState) -> bool {
        !state.may_change && state.mark.is_final()
    }
}
