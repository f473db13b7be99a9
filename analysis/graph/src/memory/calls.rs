//! The numbers and the order of a rank's calls.

use std::num::NonZeroU32;

use rankscope_trace::rows::calls;
use rankscope_trace::{Has, Rank, Table, TraceError, View};

use super::ordered::CallOrder;

/// Numbers a rank's entries into calls and returns from them in the order of time, from 1.
pub type Tick = u32;

/// A call's number on its rank, checked against the table. An `Option` of it takes four bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallNumber(NonZeroU32);

impl CallNumber {
    #[inline]
    pub fn new(number: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(number))
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.get() as usize - 1
    }

    /// Its entry and its return, if no other call overlaps it.
    #[inline]
    pub fn ticks(self) -> [Tick; 2] {
        [2 * self.0.get() - 1, 2 * self.0.get()]
    }
}

#[inline]
pub fn number(calls: &[CallOrder], rank: Rank, call: Option<u64>) -> Option<CallNumber> {
    let count = calls.get(rank.index())?.count() as u64;
    call.filter(|&call| call < count).map(|call| CallNumber::new(call as u32))
}

/// By rank. `add` gets some consecutive calls of one rank.
pub fn read<V: View + Has<calls::rank>>(
    table: &Table<V>,
    ranks: usize,
    add: impl Fn(&mut CallOrder, Rank, &[V]) + Sync,
) -> Result<Vec<CallOrder>, TraceError> {
    let digest = |chunk: &_| {
        let mut pieces = Vec::<(Rank, CallOrder)>::new();
        table.for_each_batch(chunk, |rows| {
            for run in rows.chunk_by(|a, b| a.get(calls::rank) == b.get(calls::rank)) {
                let rank = run[0].get(calls::rank);
                let (_, mut calls) = pieces.pop_if(|last| last.0 == rank).unwrap_or_default();
                if rank.index() < ranks {
                    add(&mut calls, rank, run);
                    pieces.push((rank, calls));
                }
            }
        })?;
        Ok(pieces)
    };
    let mut all: Vec<_> = (0..ranks).map(|_| CallOrder::default()).collect();
    table.fold_chunks(digest, |pieces| {
        pieces.into_iter().for_each(|(rank, calls)| all[rank.index()].append(calls))
    })?;
    Ok(all)
}
