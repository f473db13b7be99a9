//! Messages, by the calls that they join.

use rankscope_trace::{Chunk, Rank, Table, TraceError, View};

use super::calls::CallNumber;
use crate::rules::Protocol;

#[derive(Clone, Copy)]
pub struct Message {
    pub src: Rank,
    pub dst: Rank,
    pub send: CallNumber,
    pub send_done: Option<CallNumber>,
    pub receive: Option<CallNumber>,
    /// The call on `dst` that waits for it.
    pub arrival: Option<CallNumber>,
    pub protocol: Protocol,
    pub facts: Match,
}

/// What MPI matches a message by.
#[derive(Clone, Copy, Default)]
pub struct Match {
    pub comm: u32,
    pub tag: i32,
    /// Of the receive, or of the probe that chose the message for it.
    pub any_source: bool,
    pub any_tag: bool,
    /// Then that probe is its arrival.
    pub is_probed: bool,
    /// Then only a partitioned receive takes it.
    pub is_partitioned: bool,
    /// MPI's rules leave no doubt about its receive, or about its having none.
    pub is_certain: bool,
}

impl Message {
    /// The call whose arguments chose it.
    #[inline]
    pub fn chooser(&self) -> Option<CallNumber> {
        if self.facts.is_probed { self.arrival } else { self.receive }
    }

    /// Whether this one's receive would accept the other.
    #[inline]
    pub fn accepts(&self, other: &Self) -> bool {
        (self.dst, self.facts.comm) == (other.dst, other.facts.comm)
            && (self.facts.any_source || self.src == other.src)
            && (self.facts.any_tag || self.facts.tag == other.facts.tag)
    }
}

/// What `convert` makes of a table's rows, in order.
pub fn collect<V: View, T: Send>(
    table: &Table<V>,
    convert: impl Fn(&V) -> Option<T> + Sync,
) -> Result<Vec<T>, TraceError> {
    let digest = |chunk: &Chunk| {
        let mut some = Vec::with_capacity(chunk.rows);
        table.for_each_batch(chunk, |rows| some.extend(rows.iter().filter_map(&convert)))?;
        Ok(some)
    };
    let mut all = Vec::with_capacity(table.rows() as usize);
    table.fold_chunks(digest, |some| all.extend(some))?;
    Ok(all)
}
