//! Times a message, unless its own facts show that the time is not that of its transfer.

use rankscope_trace::rows::{Matching, SendMode};
use rankscope_trace::{Category, Meta, Name, Rank};
use rustc_hash::FxHashMap;

use super::completions::Completion;
use super::usage::Skipped;
use crate::Route;

/// A call may also have waited for a transfer that is more than this many times as large.
const RIVAL_RATIO: u64 = 2;
/// Computation for this long can fill the first caches with other data.
const COOLING_NS: i64 = 20_000;

#[derive(Clone, Copy)]
pub struct Timed {
    pub src: Rank,
    pub dst: Rank,
    pub from_host: u32,
    pub to_host: u32,
    pub bytes: u64,
    /// Between hosts it includes the error of the clocks, and may even be negative.
    pub time_s: f64,
    /// From the entry of the send: to the end, and to the entry of the completing call.
    pub elapsed_ns: f64,
    pub late_ns: f64,
    /// The receiver also sent, after it had posted the receive.
    pub is_exchange: bool,
    pub follows_computation: bool,
}

impl Timed {
    pub fn route(&self) -> Route {
        if self.from_host == self.to_host { Route::WithinNode } else { Route::BetweenNodes }
    }
}

pub struct Rules<'a> {
    meta: &'a Meta,
    categories: FxHashMap<Name, Category>,
}

impl<'a> Rules<'a> {
    pub fn new(meta: &'a Meta) -> Self {
        let categories =
            meta.functions.iter().map(|called| (called.name, called.category)).collect();
        Self { meta, categories }
    }

    /// The time of the call's last message, or the counter of the first rule that it breaks.
    pub fn time<'s>(
        &self,
        completion: &Completion,
        skipped: &'s mut Skipped,
    ) -> Result<Timed, &'s mut u64> {
        let Completion { call, last: message, .. } = completion;
        let (Matching::Matched, Some(recv_ns)) = (message.matching, message.recv_ns) else {
            return Err(&mut skipped.unmatched);
        };
        if message.src == message.dst {
            return Err(&mut skipped.to_self);
        }
        if completion.last_opens_channel {
            return Err(&mut skipped.warm_up);
        }
        let (Some((from_host, send_cost_ns)), Some((to_host, recv_cost_ns))) =
            (self.host_and_cost(message.src), self.host_and_cost(message.dst))
        else {
            return Err(&mut skipped.untimed);
        };
        // A partitioned send starts before its data is ready.
        if call.error.is_some() || message.mode == SendMode::Partitioned {
            return Err(&mut skipped.untimed);
        }
        let category = self.categories.get(&call.function);
        let rival_bytes = match category {
            Some(Category::Receive | Category::Wait) => completion.largest_bytes,
            Some(Category::SendReceive) => call.bytes,
            _ => return Err(&mut skipped.receiver_not_waiting),
        };
        if rival_bytes > message.bytes.saturating_mul(RIVAL_RATIO) {
            return Err(&mut skipped.not_last);
        }
        let elapsed_ns = recv_ns.saturating_sub(message.send_ns) as f64;
        let since_posting = completion.since_posting.and_then(|name| self.categories.get(&name));
        Ok(Timed {
            src: message.src,
            dst: message.dst,
            from_host,
            to_host,
            bytes: message.bytes,
            // One timestamp is taken on each side, so each side adds half of a call's cost.
            time_s: (elapsed_ns - send_cost_ns.midpoint(recv_cost_ns)) * 1e-9,
            elapsed_ns,
            late_ns: call.start_ns.saturating_sub(message.send_ns) as f64,
            is_exchange: category == Some(&Category::SendReceive)
                || since_posting == Some(&Category::Send),
            follows_computation: completion.computation_ns >= COOLING_NS,
        })
    }

    fn host_and_cost(&self, rank: Rank) -> Option<(u32, f64)> {
        let host = self.meta.ranks.get(rank.index())?.host?;
        Some((host, self.meta.hosts.get(host as usize)?.clock_cost_ns))
    }
}
