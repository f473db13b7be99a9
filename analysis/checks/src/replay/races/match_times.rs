//! By when a wildcard receive has matched. That can be long before it completes: a later receive
//! may get a message that would otherwise have gone to it, or a synchronous send may return.

use rankscope_graph::memory::{Message, OrderedGraph, Tick};
use rankscope_graph::rules::Protocol;
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

/// How many later receives are asked whether they prove that an earlier one has matched.
const MOST_WITNESSES: usize = 256;
const MOST_SENT_BEFORE: usize = 8;

#[derive(Default)]
pub struct MatchTimes {
    /// By message: the tick on its receiver by which it had matched.
    pub ticks: Vec<Tick>,
    /// For nonblocking wildcards: the returns of synchronous sends that prove the same.
    pub proofs: FxHashMap<usize, Vec<(Rank, Tick)>>,
    /// By message: those that had to be sent before it could match, or their wildcard receives would
    /// have taken it. Left out where the receiver sees them first and nobody else hears of the match.
    pub sent_before: FxHashMap<usize, Vec<usize>>,
    /// Some receives were not asked, or some of `sent_before` not kept.
    pub is_cut: bool,
}

impl MatchTimes {
    pub fn of(graph: &OrderedGraph) -> Self {
        let mut times = Self { ticks: vec![0; graph.messages.len()], ..Self::default() };
        for (index, own) in graph.messages.iter().enumerate().rev() {
            times.ticks[index] = arrival(graph, own).unwrap_or(Tick::MAX);
            if own.facts.any_source || own.facts.any_tag {
                times.ask_later_receives(graph, index);
            }
        }
        times
    }

    fn ask_later_receives(&mut self, graph: &OrderedGraph, index: usize) {
        let own = &graph.messages[index];
        let mut proofs = Vec::from_iter(proof(graph, own));
        for (later, other) in graph.messages.iter().enumerate().skip(index + 1) {
            let is_in_time = |call| graph.entry(own.dst, call) < self.ticks[index];
            if other.dst != own.dst || !other.receive.is_some_and(is_in_time) {
                break;
            } else if later - index > MOST_WITNESSES {
                self.is_cut = true;
                break;
            }
            let comes_after = other.src == own.src && other.send > own.send && other.accepts(own);
            if own.accepts(other) || comes_after {
                let is_seen_first =
                    own.arrival.is_some() && arrival(graph, own) <= arrival(graph, other);
                if other.protocol == Protocol::Rendezvous || !is_seen_first {
                    let earlier = self.sent_before.entry(later).or_default();
                    self.is_cut |= earlier.len() == MOST_SENT_BEFORE;
                    earlier.extend((earlier.len() < MOST_SENT_BEFORE).then_some(index));
                }
                self.ticks[index] = self.ticks[index].min(self.ticks[later]);
                proofs.extend(proof(graph, other));
                proofs.extend(self.proofs.get(&later).into_iter().flatten());
            }
        }
        proofs.sort_unstable();
        proofs.dedup_by_key(|proof| proof.0);
        self.proofs.extend((!proofs.is_empty()).then_some((index, proofs)));
    }
}

fn arrival(graph: &OrderedGraph, message: &Message) -> Option<Tick> {
    Some(graph.exit(message.dst, message.arrival?))
}

/// A blocking receive needs none: its sender learns of its end.
fn proof(graph: &OrderedGraph, message: &Message) -> Option<(Rank, Tick)> {
    let is_proof = message.protocol == Protocol::Rendezvous && message.arrival > message.receive;
    message.send_done.filter(|_| is_proof).map(|done| (message.src, graph.exit(message.src, done)))
}
