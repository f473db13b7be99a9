//! Finds, for each wildcard receive, the other messages that it could have taken.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;

use rankscope_graph::memory::{Message, OrderedGraph, Tick};
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::happens_before::BeforeSends;
use super::match_times::MatchTimes;

/// So many earlier receives that are still open are asked whether they would take a message first.
const MOST_OPEN: usize = 64;

/// A communicator, and a tag unless any will do.
type Wildcard = (u32, Option<i32>);

/// The messages that fit one wildcard, and that no receive has taken so far.
#[derive(Default)]
struct Candidates {
    by_sender: FxHashMap<Rank, VecDeque<usize>>,
    /// Each sender's oldest, since no other may overtake it, by what its sender knew of the receiver.
    oldest: BTreeSet<(Tick, usize)>,
}

/// Visits each racing receive's message, in order, with its alternatives. Returns whether some open
/// receives were not asked.
pub fn for_each_race(
    graph: &OrderedGraph,
    times: &MatchTimes,
    before: &BeforeSends,
    mut visit: impl FnMut(usize, &mut dyn Iterator<Item = usize>),
) -> bool {
    let mut is_cut = false;
    let all = &graph.messages;
    let mut numbers = 0..0;
    for messages in all.chunk_by(|a, b| a.dst == b.dst) {
        numbers = numbers.end..numbers.end + messages.len();
        let Some(mut candidates) = candidates(all, numbers.clone(), before) else { continue };
        let mut open = VecDeque::<usize>::new();
        for (index, own) in numbers.clone().zip(messages) {
            let Some(receive) = own.receive else { continue };
            if own.facts.any_source {
                let matched = times.ticks[index];
                let proofs = times.proofs.get(&index).map_or(&[][..], Vec::as_slice);
                let comes_too_late = |message: usize| {
                    before.of_receiver[message] >= matched
                        || proofs.iter().any(|&proof| before.includes(message, proof))
                };
                let posted = graph.entry(own.dst, receive);
                open.retain(|&earlier| times.ticks[earlier] > posted);
                // An earlier receive whose own message depends on this one would get there first.
                let is_intercepted =
                    |other| open.iter().any(|&at| comes_too_late(at) && all[at].accepts(other));
                let sent_before = candidates[&wildcard(own)].oldest.range(..(matched, 0));
                let mut others = (sent_before.map(|&(_, at)| at))
                    .filter(|&at| {
                        all[at].src != own.src && all[at].facts.is_certain && own.facts.is_certain
                    })
                    .filter(|&at| !comes_too_late(at) && !is_intercepted(&all[at]))
                    .peekable();
                if others.peek().is_some() {
                    visit(index, &mut others);
                }
                open.push_front(index);
                is_cut |= open.len() > MOST_OPEN;
                open.truncate(MOST_OPEN);
            }
            for wildcard in wildcards_that_fit(own) {
                if let Some(fitting) = candidates.get_mut(&wildcard) {
                    fitting.take(index, own.src, before);
                }
            }
        }
    }
    is_cut
}

fn wildcard(Message { facts, .. }: &Message) -> Wildcard {
    (facts.comm, (!facts.any_tag).then_some(facts.tag))
}

fn wildcards_that_fit(Message { facts, .. }: &Message) -> [Wildcard; 2] {
    [(facts.comm, None), (facts.comm, Some(facts.tag))]
}

/// Among the messages to one rank. `None` if it has no wildcard receive.
fn candidates(
    all: &[Message],
    numbers: Range<usize>,
    before: &BeforeSends,
) -> Option<FxHashMap<Wildcard, Candidates>> {
    let mut candidates = FxHashMap::<_, Candidates>::default();
    for message in all[numbers.clone()].iter().filter(|message| message.facts.any_source) {
        candidates.entry(wildcard(message)).or_default();
    }
    candidates.values().next()?;
    for index in numbers.filter(|&index| !all[index].facts.is_partitioned) {
        for wildcard in wildcards_that_fit(&all[index]) {
            if let Some(fitting) = candidates.get_mut(&wildcard) {
                fitting.by_sender.entry(all[index].src).or_default().push_back(index);
            }
        }
    }
    for Candidates { by_sender, oldest } in candidates.values_mut() {
        for queue in by_sender.values_mut() {
            queue.make_contiguous().sort_by_key(|&index| all[index].send);
            oldest.extend(queue.front().map(|&front| (before.of_receiver[front], front)));
        }
    }
    Some(candidates)
}

impl Candidates {
    /// Messages are taken in the order of their numbers.
    fn take(&mut self, index: usize, src: Rank, before: &BeforeSends) {
        if let Some(queue) =
            self.by_sender.get_mut(&src).filter(|queue| queue.front() == Some(&index))
        {
            self.oldest.remove(&(before.of_receiver[index], index));
            while queue.front().is_some_and(|&front| front <= index) {
                queue.pop_front();
            }
            self.oldest.extend(queue.front().map(|&front| (before.of_receiver[front], front)));
        }
    }
}
