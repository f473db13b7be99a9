//! The messages of a replay.

use std::num::NonZeroU32;

use rankscope_calls::Class;
use rankscope_trace::rows::{self, Matching, SendMode};
use rankscope_trace::{Rank, TraceError};

use super::calls::{Calls, Number};
use crate::context::Context;
use rankscope_query::scan::fold_chunks;

/// An `Option<Number>` in four bytes.
#[derive(Clone, Copy)]
pub struct Link(Option<NonZeroU32>);

impl Link {
    pub fn new(call: Option<Number>) -> Self {
        Self(call.and_then(|call| NonZeroU32::new(call.0 + 1)))
    }

    pub fn get(self) -> Option<Number> {
        self.0.map(|stored| Number(stored.get() - 1))
    }
}

#[derive(Clone, Copy)]
pub struct Message {
    pub src: Rank,
    pub dst: Rank,
    pub comm: u32,
    pub tag: i32,
    pub send: Number,
    pub send_done: Link,
    pub receive: Link,
    /// The first call on `dst` that saw it: a probe, or else the one that completed the receive.
    pub arrival: Link,
    pub mode: SendMode,
    /// Of the receive, or of the probe that chose the message for it.
    pub any_source: bool,
    pub any_tag: bool,
    pub is_probed: bool,
    /// MPI's rules leave no doubt about its receive, or about its having none.
    pub is_certain: bool,
}

impl Message {
    /// The call whose arguments chose it.
    pub fn chooser(&self) -> Option<Number> {
        if self.is_probed { self.arrival.get() } else { self.receive.get() }
    }

    /// Whether this one's receive would accept the other.
    pub fn accepts(&self, other: &Self) -> bool {
        (self.dst, self.comm) == (other.dst, other.comm)
            && (self.any_source || self.src == other.src)
            && (self.any_tag || self.tag == other.tag)
    }
}

/// By destination, then in the order of posting the receives; those without one come last.
pub fn read(context: &Context, calls: &Calls) -> Result<Vec<Message>, TraceError> {
    let table = context.trace.table::<rows::Message>()?;
    let columns = [
        "src",
        "dst",
        "tag",
        "comm",
        "send_call",
        "send_done_call",
        "send_done_guessed",
        "recv_call",
        "recv_done_call",
        "probe_call",
        "mode",
        "any_source",
        "any_tag",
        "matching",
    ];
    let has_matched_probes = (context.meta.functions.iter())
        .any(|function| context.class(function.name) == Some(Class::MatchedReceive));
    let message = |row: &rows::Message| {
        context.meta.ranks.get(row.dst.index())?;
        let (receive, on_dst) = (calls.number(row.dst, row.recv_call), calls.of_rank(row.dst));
        let is_probe = |&call: &Number| {
            has_matched_probes
                && context.class(context.names.function(on_dst.point(call)).name)
                    == Some(Class::Probe)
        };
        let probe = calls.number(row.dst, row.probe_call).or(receive.filter(is_probe));
        let probe_took_any_tag = probe.and_then(|probe| on_dst.wild_probe(probe));
        Some(Message {
            src: row.src,
            dst: row.dst,
            comm: row.comm,
            tag: row.tag,
            send: calls.number(row.src, row.send_call)?,
            send_done: Link::new(
                calls.number(row.src, row.send_done_call.filter(|_| !row.send_done_guessed)),
            ),
            receive: Link::new(receive),
            arrival: Link::new(probe.or(calls.number(row.dst, row.recv_done_call))),
            mode: row.mode,
            any_source: row.any_source || probe_took_any_tag.is_some(),
            any_tag: probe_took_any_tag.unwrap_or(row.any_tag),
            is_probed: probe.is_some(),
            is_certain: row.matching != Matching::Uncertain,
        })
    };
    let digest = |chunk: &rankscope_trace::Chunk| {
        let mut messages = Vec::with_capacity(chunk.rows);
        table.scan_chunk(chunk, Some(&columns), |rows| {
            messages.extend(rows.iter().filter_map(message))
        })?;
        Ok(messages)
    };
    let mut messages = Vec::with_capacity(table.rows() as usize);
    fold_chunks(&table, digest, |part| messages.extend(part))?;
    Ok(messages)
}
