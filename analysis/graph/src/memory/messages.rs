//! Messages, by the calls that they join.

use rankscope_trace::{Chunk, Rank, Table, TraceError, View, view};

use super::calls::{CallNumber, Calls, number};
use crate::rules::Protocol;

view! { pub Ends of messages { src, dst, mode, send_call, send_done_call, recv_call, recv_done_call } }

#[derive(Clone, Copy)]
pub struct Message<F> {
    pub src: Rank,
    pub dst: Rank,
    pub send: CallNumber,
    pub send_done: Option<CallNumber>,
    pub receive: Option<CallNumber>,
    /// The call on `dst` that waits for it.
    pub arrival: Option<CallNumber>,
    pub protocol: Protocol,
    /// What only some schedulers need.
    pub facts: F,
}

impl<F> Message<F> {
    /// `None` without its send.
    #[inline]
    pub(super) fn of(row: Ends, calls: &[impl Calls], facts: F) -> Option<Self> {
        calls.get(row.dst.index())?;
        Some(Self {
            src: row.src,
            dst: row.dst,
            send: number(calls, row.src, row.send_call)?,
            send_done: number(calls, row.src, row.send_done_call),
            receive: number(calls, row.dst, row.recv_call),
            arrival: number(calls, row.dst, row.recv_done_call),
            protocol: Protocol::of_message(row.mode),
            facts,
        })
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
