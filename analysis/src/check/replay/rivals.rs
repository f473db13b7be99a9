//! Finds, for each wildcard receive, the other messages that it could have taken.

use std::collections::{BTreeSet, VecDeque};

use rankscope_trace::Rank;
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

use super::calls::Tick;
use super::messages::Message;
use super::script::Script;
use super::settling::Settling;

/// A communicator, and a tag unless any will do.
type Pattern = (u32, Option<i32>);

/// The messages that fit one pattern, and that no receive has taken so far.
#[derive(Default)]
struct Offers {
    by_sender: FxHashMap<Rank, VecDeque<u32>>,
    /// Each sender's oldest, since no other may overtake it, by what its sender knew of the receiver.
    oldest: BTreeSet<(Tick, u32)>,
}

/// `known` holds for each message the last tick of its receiver that happens before its send.
/// `follows` says whether a message's send comes after a tick of another rank.
/// Visits each racing receive's message, in order, with its rivals.
pub fn for_each_race(
    script: &Script,
    settling: &Settling,
    (known, follows): (&[Tick], &dyn Fn(usize, (Rank, Tick)) -> bool),
    mut visit: impl FnMut(usize, &mut dyn Iterator<Item = usize>),
) {
    let mut first = 0;
    for messages in script.messages.chunk_by(|a, b| a.dst == b.dst) {
        let numbered = (first..).zip(messages);
        first += messages.len();
        let wildcards = messages.iter().filter(|it| it.any_source);
        let mut offers: FxHashMap<_, Offers> =
            wildcards.map(|it| (pattern(it), Offers::default())).collect();
        if offers.is_empty() {
            continue;
        }
        for (index, message) in numbered.clone().filter(|it| it.1.mode != SendMode::Partitioned) {
            for_each_fitting(&mut offers, message, |it| {
                it.by_sender.entry(message.src).or_default().push_back(index as u32)
            });
        }
        let entry = |&index: &u32| (known[index as usize], index);
        for it in offers.values_mut() {
            for queue in it.by_sender.values_mut() {
                queue.make_contiguous().sort_by_key(|&index| script.messages[index as usize].send);
                it.oldest.extend(queue.front().map(entry));
            }
        }
        for (index, message) in
            numbered.take_while(|it| it.1.receive.get().is_some() || it.1.arrival.get().is_some())
        {
            if let Some(it) =
                offers.get(&pattern(message)).filter(|_| message.any_source && message.is_certain)
            {
                let proofs = settling.proofs.get(&index).map_or(&[][..], Vec::as_slice);
                let mut rivals =
                    (it.oldest.range(..(settling.ticks[index], 0)).map(|it| it.1 as usize))
                        .filter(|&it| !proofs.iter().any(|&proof| follows(it, proof)))
                        .filter(|&it| {
                            script.messages[it].src != message.src && script.messages[it].is_certain
                        })
                        .peekable();
                if rivals.peek().is_some() {
                    visit(index, &mut rivals);
                }
            }
            for_each_fitting(&mut offers, message, |it| {
                let Some(queue) = it.by_sender.get_mut(&message.src) else { return };
                if queue.front().is_some_and(|&front| front as usize <= index) {
                    queue.front().map(|front| it.oldest.remove(&entry(front)));
                    while queue.front().is_some_and(|&front| front as usize <= index) {
                        queue.pop_front();
                    }
                    it.oldest.extend(queue.front().map(entry));
                }
            });
        }
    }
}

fn pattern(message: &Message) -> Pattern {
    (message.comm, (!message.any_tag).then_some(message.tag))
}

fn for_each_fitting(
    offers: &mut FxHashMap<Pattern, Offers>,
    message: &Message,
    mut visit: impl FnMut(&mut Offers),
) {
    for tag in [None, Some(message.tag)] {
        offers.get_mut(&(message.comm, tag)).into_iter().for_each(&mut visit);
    }
}
