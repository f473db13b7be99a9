//! Finds, for each wildcard receive, the other messages that it could have taken.

use std::collections::{BTreeSet, VecDeque};

use rankscope_trace::Rank;
use rankscope_trace::rows::SendMode;
use rustc_hash::FxHashMap;

use super::calls::Tick;
use super::messages::Message;
use super::script::Script;
use super::settling::Settling;

/// So many earlier receives that are still open are asked whether they would take a rival first.
const MOST_OPEN: usize = 64;

/// What happens before each message's send.
pub trait Pasts {
    /// The last such tick of its receiver.
    fn of_receiver(&self, message: usize) -> Tick;

    fn includes(&self, message: usize, moment: (Rank, Tick)) -> bool;
}

/// A communicator, and a tag unless any will do.
type Pattern = (u32, Option<i32>);

/// The messages that fit one pattern, and that no receive has taken so far.
#[derive(Default)]
struct Offers {
    by_sender: FxHashMap<Rank, VecDeque<usize>>,
    /// Each sender's oldest, since no other may overtake it, by what its sender knew of the receiver.
    oldest: BTreeSet<(Tick, usize)>,
}

/// The offers to one rank, for each pattern of its wildcard receives.
struct Market<'a, P> {
    pasts: &'a P,
    offers: FxHashMap<Pattern, Offers>,
}

/// Visits each racing receive's message, in order, with its rivals.
pub fn for_each_race(
    script: &Script,
    settling: &Settling,
    pasts: &impl Pasts,
    mut visit: impl FnMut(usize, &mut dyn Iterator<Item = usize>),
) {
    let (all, mut first) = (&script.messages, 0);
    for messages in all.chunk_by(|a, b| a.dst == b.dst) {
        let numbers = first..first + messages.len();
        first = numbers.end;
        let Some(mut market) = Market::of(all, numbers.clone(), pasts) else { continue };
        let mut open = VecDeque::<usize>::new();
        for (index, own) in numbers.zip(messages) {
            let Some(receive) = own.receive.get() else { continue };
            if own.any_source {
                let (settled, proofs) = (settling.ticks[index], settling.proofs.get(&index));
                let comes_too_late = |message| {
                    pasts.of_receiver(message) >= settled
                        || proofs
                            .is_some_and(|all| all.iter().any(|&it| pasts.includes(message, it)))
                };
                let posted = script.calls.of_rank(own.dst).entry(receive);
                open.retain(|&earlier| settling.ticks[earlier] > posted);
                // An earlier receive whose own message depends on this one would get there first.
                let is_intercepted =
                    |rival| open.iter().any(|&it| comes_too_late(it) && all[it].accepts(rival));
                let mut rivals = (market.sent_before(own, settled))
                    .filter(|&it| all[it].src != own.src && all[it].is_certain && own.is_certain)
                    .filter(|&it| !comes_too_late(it) && !is_intercepted(&all[it]))
                    .peekable();
                if rivals.peek().is_some() {
                    visit(index, &mut rivals);
                }
                drop(rivals);
                open.push_front(index);
                open.truncate(MOST_OPEN);
            }
            market.take(index, own);
        }
    }
}

fn pattern(message: &Message) -> Pattern {
    (message.comm, (!message.any_tag).then_some(message.tag))
}

fn patterns_that_fit(message: &Message) -> [Pattern; 2] {
    [(message.comm, None), (message.comm, Some(message.tag))]
}

impl<'a, P: Pasts> Market<'a, P> {
    /// `None` if the rank has no wildcard receive.
    fn of(all: &[Message], numbers: std::ops::Range<usize>, pasts: &'a P) -> Option<Self> {
        let wildcards = all[numbers.clone()].iter().filter(|it| it.any_source);
        let mut offers = FxHashMap::<_, Offers>::default();
        wildcards.for_each(|it| _ = offers.entry(pattern(it)).or_default());
        offers.values().next()?;
        for index in numbers.filter(|&it| all[it].mode != SendMode::Partitioned) {
            for pattern in patterns_that_fit(&all[index]) {
                offers.entry(pattern).and_modify(|it| {
                    it.by_sender.entry(all[index].src).or_default().push_back(index)
                });
            }
        }
        for Offers { by_sender, oldest } in offers.values_mut() {
            for queue in by_sender.values_mut() {
                queue.make_contiguous().sort_by_key(|&index| all[index].send);
                oldest.extend(queue.front().map(|&it| (pasts.of_receiver(it), it)));
            }
        }
        Some(Self { pasts, offers })
    }

    /// What a wildcard receive would accept, and was sent without knowing of this tick.
    fn sent_before(&self, own: &Message, tick: Tick) -> impl Iterator<Item = usize> {
        self.offers[&pattern(own)].oldest.range(..(tick, 0)).map(|it| it.1)
    }

    /// Messages are taken in the order of their numbers.
    fn take(&mut self, index: usize, message: &Message) {
        for pattern in patterns_that_fit(message) {
            let Some(Offers { by_sender, oldest }) = self.offers.get_mut(&pattern) else {
                continue;
            };
            let Some(queue) =
                by_sender.get_mut(&message.src).filter(|it| it.front() == Some(&index))
            else {
                continue;
            };
            oldest.remove(&(self.pasts.of_receiver(index), index));
            while queue.front().is_some_and(|&front| front <= index) {
                queue.pop_front();
            }
            oldest.extend(queue.front().map(|&it| (self.pasts.of_receiver(it), it)));
        }
    }
}
