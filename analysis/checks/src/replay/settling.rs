//! When a wildcard receive's choice is settled. That can be long before it completes: a later
//! receive may get a message that would otherwise have gone to it, or a synchronous send may return.

use rankscope_trace::Rank;
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

use super::calls::Tick;
use super::messages::Message;
use super::script::Script;

/// How many later receives are asked whether they prove that an earlier one has matched.
const MOST_WITNESSES: usize = 256;
const MOST_FORERUNNERS: usize = 8;

#[derive(Default)]
pub struct Settling {
    /// By message: the tick on its receiver by which it had matched.
    pub ticks: Vec<Tick>,
    /// For nonblocking wildcards: the returns of synchronous sends that prove the same.
    pub proofs: FxHashMap<usize, Vec<(Rank, Tick)>>,
    /// By message: those that had to be sent before it could match, or their wildcard receives would
    /// have taken it. Left out where the receiver sees them first and nobody else hears of the match.
    pub forerunners: FxHashMap<usize, Vec<usize>>,
}

impl Settling {
    pub fn of(script: &Script) -> Self {
        let messages = &script.messages;
        let mut it = Self { ticks: vec![0; messages.len()], ..Self::default() };
        for (index, own) in messages.iter().enumerate().rev() {
            let calls = script.calls.of_rank(own.dst);
            let mut tick = own.arrival.get().map_or(Tick::MAX, |call| calls.exit(call));
            if own.any_source || own.any_tag {
                let mut proofs = Vec::from_iter(proof(script, own));
                let is_in_time = |other: &Message, tick| {
                    other.dst == own.dst
                        && other.receive.get().is_some_and(|call| calls.entry(call) < tick)
                };
                for (later, other) in
                    messages.iter().enumerate().skip(index + 1).take(MOST_WITNESSES)
                {
                    if !is_in_time(other, tick) {
                        break;
                    }
                    let comes_after =
                        other.src == own.src && other.send > own.send && other.accepts(own);
                    if own.accepts(other) || comes_after {
                        let is_seen_first = own.arrival.get().is_some_and(|call| {
                            Some(calls.exit(call))
                                <= other.arrival.get().map(|call| calls.exit(call))
                        });
                        if other.mode == SendMode::Synchronous || !is_seen_first {
                            let forerunners = it.forerunners.entry(later).or_default();
                            forerunners
                                .extend((forerunners.len() < MOST_FORERUNNERS).then_some(index));
                        }
                        tick = tick.min(it.ticks[later]);
                        proofs.extend(proof(script, other));
                        proofs.extend(it.proofs.get(&later).into_iter().flatten());
                    }
                }
                proofs.sort_unstable();
                proofs.dedup_by_key(|proof| proof.0);
                it.proofs.extend((!proofs.is_empty()).then_some((index, proofs)));
            }
            it.ticks[index] = tick;
        }
        it
    }
}

/// A blocking receive needs none: its sender learns of its end.
fn proof(script: &Script, message: &Message) -> Option<(Rank, Tick)> {
    let is_nonblocking = message.arrival.get() > message.receive.get();
    let done = message
        .send_done
        .get()
        .filter(|_| message.mode == SendMode::Synchronous && is_nonblocking)?;
    Some((message.src, script.calls.of_rank(message.src).exit(done)))
}
