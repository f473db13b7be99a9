//! Spreads vector clocks through a run, along all that orders one rank's calls after another's.

use std::rc::Rc;

use rankscope_graph::communicators::Communicators;
use rankscope_graph::memory::{Act, Event, Needed, OrderedGraph, Tick};
use rankscope_graph::rules::Protocol;
use rankscope_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};

use super::match_times::MatchTimes;
use crate::replay::engine::{Awaited, Progress, Rules, Stuck, play};

/// Missing components are 0. Copies share their memory until one changes.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Vec<Tick>>>);

impl Clock {
    pub fn get(&self, component: usize) -> Tick {
        self.0.as_ref().and_then(|ticks| ticks.get(component)).copied().unwrap_or(0)
    }

    fn merge(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            (None, _) => *self = other.clone(),
            (Some(own), Some(theirs)) if !Rc::ptr_eq(own, theirs) => {
                let pairs = self.widened(theirs.len()).iter_mut().zip(theirs.iter());
                pairs.for_each(|(own, theirs)| *own = (*own).max(*theirs));
            }
            _ => {}
        }
    }

    fn widened(&mut self, width: usize) -> &mut [Tick] {
        let ticks = Rc::make_mut(self.0.get_or_insert_default());
        ticks.resize(width.max(ticks.len()), 0);
        ticks
    }
}

/// What the clocks stand for.
pub trait Observer {
    /// The component and the value by which others learn that a rank has come this far.
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)>;

    /// Called for each send, and after each event that waits.
    fn observe(&mut self, rank: Rank, event: Event, clock: &Clock);
}

/// The clocks of a collective's members at their entries.
struct MemberClocks {
    clocks: Vec<Option<Clock>>,
    /// So many at the start of each group include all before them.
    folded: [usize; 2],
    /// The members that have yet to join or to leave.
    visits: usize,
}

impl MemberClocks {
    /// Of those that have joined.
    fn merged(&mut self, needed: Needed) -> Clock {
        let mut sum = Clock::default();
        match needed {
            Needed::Listed(places) => places
                .iter()
                .flat_map(|&place| &self.clocks[place])
                .for_each(|clock| sum.merge(clock)),
            Needed::Range(places) => {
                let folded = &mut self.folded[usize::from(places.start > 0)];
                let clocks = &mut self.clocks[places];
                while let Some((before, [Some(next), ..])) = clocks.split_at_mut_checked(*folded) {
                    before.last().into_iter().flatten().for_each(|clock| next.merge(clock));
                    *folded += 1;
                }
                let from = clocks.len().min(*folded).saturating_sub(1);
                clocks[from..].iter().flatten().for_each(|clock| sum.merge(clock));
            }
        }
        sum
    }
}

struct ClockReplay<'a, O> {
    comms: &'a Communicators,
    graph: &'a OrderedGraph,
    times: &'a MatchTimes,
    /// The messages whose clocks are needed more than once.
    kept: FxHashSet<usize>,
    observer: &'a mut O,
    /// By rank.
    clocks: Vec<Clock>,
    /// By message: the sender's clock, and for a synchronous one the receiver's.
    sent: Vec<Clock>,
    replies: FxHashMap<usize, Clock>,
    collectives: FxHashMap<u32, MemberClocks>,
}

pub fn spread(
    comms: &Communicators,
    graph: &OrderedGraph,
    times: &MatchTimes,
    observer: &mut impl Observer,
) {
    let kept = times.sent_before.values().flatten().copied().collect();
    let clocks = vec![Clock::default(); graph.events.len()];
    let sent = vec![Clock::default(); graph.messages.len()];
    let (replies, collectives) = Default::default();
    play(
        graph,
        &mut ClockReplay {
            comms,
            graph,
            times,
            kept,
            observer,
            clocks,
            sent,
            replies,
            collectives,
        },
    );
}

impl<'a, O: Observer> ClockReplay<'a, O> {
    /// For an event that learns of its message's match.
    fn sent_before(&self, event: Event) -> &'a [usize] {
        let is_synchronous = || self.graph.messages[event.index()].protocol == Protocol::Rendezvous;
        let learns =
            event.act() == Act::Arrival || (event.act() == Act::SendDone && is_synchronous());
        self.times.sent_before.get(&event.index()).filter(|_| learns).map_or(&[], Vec::as_slice)
    }

    fn stamped(&self, rank: Rank, tick: Tick) -> Clock {
        let mut clock = self.clocks[rank.index()].clone();
        if let Some((component, value)) = self.observer.stamp(rank, tick)
            && clock.get(component) < value
        {
            clock.widened(component + 1)[component] = value;
        }
        clock
    }

    fn visit<T>(&mut self, part: usize, visitor: impl FnOnce(&mut MemberClocks) -> T) -> T {
        let (own, collective) = self.graph.collectives.get(part);
        let parts = self.graph.collectives.parts_of(collective);
        let members = self.collectives.entry(own.collective).or_insert_with(|| MemberClocks {
            clocks: parts
                .iter()
                .map(|part| (!collective.is_source(part)).then(Clock::default))
                .collect(),
            folded: [0; 2],
            visits: parts.len() + parts.iter().filter_map(|part| part.done).count(),
        });
        let result = visitor(members);
        members.visits -= 1;
        if members.visits == 0 {
            self.collectives.remove(&own.collective);
        }
        result
    }
}

impl<O: Observer> Rules for ClockReplay<'_, O> {
    fn awaited(&mut self, event: Event, progress: &mut Progress) -> Option<Awaited> {
        let OrderedGraph { messages, collectives, .. } = self.graph;
        match event.act() {
            Act::Arrival | Act::SendDone => (self.sent_before(event).iter())
                .find_map(|&earlier| progress.lacks(messages[earlier].src, messages[earlier].send))
                .or_else(|| progress.lacks_other_end(event, &messages[event.index()], true)),
            Act::Leave => {
                let (own, collective) = collectives.get(event.index());
                let parts = collectives.parts_of(collective);
                match collectives.needed_by(event.index(), self.comms) {
                    Needed::Listed(places) => {
                        places.iter().find_map(|&at| progress.lacks(parts[at].rank, parts[at].call))
                    }
                    Needed::Range(places) => {
                        progress
                            .lacks_member(own.collective, places, |part| collective.is_source(part))
                    }
                }
            }
            Act::Send | Act::Receive | Act::Join => None,
        }
    }

    fn pass(&mut self, rank: Rank, event: Event) {
        let OrderedGraph { messages, collectives, .. } = self.graph;
        let index = event.index();
        let learnt = match event.act() {
            Act::Send => {
                let clock = self.stamped(rank, event.tick());
                self.observer.observe(rank, event, &clock);
                if messages[index].arrival.is_some() {
                    self.sent[index] = clock;
                }
                return;
            }
            Act::Receive => {
                let message = &messages[index];
                if message.protocol == Protocol::Rendezvous {
                    // A blocking receive does nothing else between its match and its return.
                    let blocking = message.receive.filter(|_| message.arrival == message.receive);
                    let tick = blocking.map_or(event.tick(), |call| self.graph.exit(rank, call));
                    self.replies.insert(index, self.stamped(rank, tick));
                }
                return;
            }
            Act::Join => {
                let (own, collective) = collectives.get(index);
                let clock = collective.is_source(own).then(|| self.stamped(rank, event.tick()));
                return self.visit(index, |members| {
                    let own = &mut members.clocks[index - collective.parts.start as usize];
                    *own = own.take().or(clock);
                });
            }
            Act::Arrival if self.kept.contains(&index) => self.sent[index].clone(),
            Act::Arrival => std::mem::take(&mut self.sent[index]),
            Act::SendDone => self.replies.remove(&index).unwrap_or_default(),
            Act::Leave => {
                let needed = collectives.needed_by(index, self.comms);
                self.visit(index, |members| members.merged(needed))
            }
        };
        self.clocks[rank.index()].merge(&learnt);
        for &earlier in self.sent_before(event) {
            self.clocks[rank.index()].merge(&self.sent[earlier]);
        }
        self.observer.observe(rank, event, &self.clocks[rank.index()]);
    }

    /// The run went on, so some order was taken for granted that did not hold.
    fn break_cycle(&mut self, cycle: &[Stuck], _: &Progress) -> usize {
        let is_assumed = |&Stuck { event, .. }: &Stuck| match event.act() {
            Act::Leave => !self.graph.collectives.get(event.index()).1.is_exact,
            _ => !self.graph.messages[event.index()].facts.is_certain,
        };
        cycle.iter().position(is_assumed).unwrap_or(0)
    }
}
