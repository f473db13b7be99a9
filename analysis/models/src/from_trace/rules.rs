//! Times a message, unless its own facts show that the time is not that of its transfer.

use rankscope_trace::rows::{Matching, SendMode};
use rankscope_trace::{Category, Label, Meta, Rank};
use rustc_hash::FxHashMap;

use super::completions::Completion;
use super::lateness::Lateness;
use super::{Route, Skipped};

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
    pub lateness: Lateness,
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
    categories: FxHashMap<Label, Category>,
}

impl<'a> Rules<'a> {
    pub fn new(meta: &'a Meta) -> Self {
        let categories = meta.functions.iter().map(|f| (f.name, f.category)).collect();
        Self { meta, categories }
    }

    /// The time of the call's last message; or else that message is counted in `skipped`.
    pub fn time(&self, completion: &Completion, skipped: &mut Skipped) -> Option<Timed> {
        self.judge(completion, skipped).map_err(|counter| *counter += 1).ok()
    }

    /// The error is the counter of the first rule that the message breaks.
    fn judge<'s>(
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
        let rival_bytes = match self.categories.get(&call.function) {
            Some(Category::Receive | Category::Wait) => completion.largest_bytes,
            Some(Category::SendReceive) => call.bytes,
            _ => return Err(&mut skipped.receiver_not_waiting),
        };
        let elapsed_ns = recv_ns.saturating_sub(message.send_ns) as f64;
        let late_ns = call.start_ns.saturating_sub(message.send_ns) as f64;
        let lateness = Lateness::of(late_ns, elapsed_ns);
        if rival_bytes > message.bytes.saturating_mul(RIVAL_RATIO) {
            return Err(&mut skipped.not_last);
        }
        // One timestamp is taken on each side, so each side adds half of a call's cost.
        let time_s = (elapsed_ns - send_cost_ns.midpoint(recv_cost_ns)) * 1e-9;
        let is = |function: Label, category| self.categories.get(&function) == Some(&category);
        Ok(Timed {
            src: message.src,
            dst: message.dst,
            from_host,
            to_host,
            bytes: message.bytes,
            time_s,
            lateness,
            is_exchange: is(call.function, Category::SendReceive)
                || completion
                    .before
                    .since_posting
                    .is_some_and(|function| is(function, Category::Send)),
            follows_computation: completion.before.computation_ns >= COOLING_NS,
        })
    }

    fn host_and_cost(&self, rank: Rank) -> Option<(u32, f64)> {
        let host = self.meta.ranks.get(rank.index())?.host?;
        Some((host, self.meta.hosts.get(host as usize)?.clock_cost_ns))
    }
}
