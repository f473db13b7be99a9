//! Totals by communicator.

use rankscope_graph::communicators::Communicators;
use rankscope_query::seconds;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::functions::CallSum;
use crate::messages::Traffic;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct CommunicatorRow {
    pub comm: u32,
    pub name: String,
    /// Its members in the trace.
    pub ranks: u32,
    /// Those that name it, which a wait or a test does not.
    pub calls: u64,
    pub time_s: f64,
    pub messages: Traffic,
    /// Each rank's call counts, with the bytes that it put in.
    pub collectives: Traffic,
}

/// Those that were used, with the most time first.
pub fn rows(
    comms: &Communicators,
    calls: &FxHashMap<u32, CallSum>,
    [messages, collectives]: [&FxHashMap<u32, Traffic>; 2],
) -> Vec<CommunicatorRow> {
    let used = FxHashSet::from_iter(calls.keys().chain(messages.keys()).chain(collectives.keys()));
    let mut rows = Vec::from_iter(used.into_iter().map(|&comm| {
        let sum = calls.get(&comm).copied().unwrap_or_default();
        CommunicatorRow {
            comm,
            name: comms.name(comm),
            ranks: comms.size(comm),
            calls: sum.calls,
            time_s: seconds(sum.time_ns),
            messages: messages.get(&comm).copied().unwrap_or_default(),
            collectives: collectives.get(&comm).copied().unwrap_or_default(),
        }
    }));
    rows.sort_by(|a, b| b.time_s.total_cmp(&a.time_s).then(a.comm.cmp(&b.comm)));
    rows
}
