//! Plays the graph under some rules. A rank that must wait hands over to the rank that it waits for,
//! so a cycle shows as a rank that comes up twice.

use std::ops::Range;

use rankscope_graph::CallId;
use rankscope_graph::memory::{Act, CallNumber, Event, Message, OrderedGraph, Part, Tick};
use rankscope_trace::Rank;

/// A call that some rank must have entered.
pub type Awaited = (Rank, CallNumber);

pub fn call_id(rank: Rank, call: Option<CallNumber>) -> CallId {
    (rank, call.map_or(u64::MAX, |call| call.index() as u64))
}

#[derive(Clone, Copy)]
pub struct Stuck {
    pub rank: Rank,
    pub event: Event,
    pub awaited: Awaited,
}

pub struct Progress<'a> {
    graph: &'a OrderedGraph,
    /// By rank: the number and the tick of its next event.
    next: Vec<(usize, Tick)>,
    /// By collective and group: so many of its first parts hold nobody up.
    joined: Vec<[u32; 2]>,
}

impl Progress<'_> {
    /// The call, unless it has been entered.
    pub fn lacks(&self, rank: Rank, call: CallNumber) -> Option<Awaited> {
        (self.next[rank.index()].1 <= self.graph.entry(rank, call)).then_some((rank, call))
    }

    /// For the event that ends a message's send or its receive.
    #[inline]
    pub fn lacks_other_end(
        &self,
        event: Event,
        message: &Message,
        buffers: bool,
    ) -> Option<Awaited> {
        match event.act() {
            Act::Arrival => self.lacks(message.src, message.send),
            _ if message.protocol.waits_for_receive(buffers) => {
                self.lacks(message.dst, message.receive?)
            }
            _ => None,
        }
    }

    /// The first of some parts of a collective that is needed and has not joined.
    pub fn lacks_member(
        &mut self,
        number: u32,
        places: Range<usize>,
        is_needed: impl Fn(&Part) -> bool,
    ) -> Option<Awaited> {
        let (number, group) = (number as usize, usize::from(places.start > 0));
        let collectives = &self.graph.collectives;
        let parts = &collectives.parts_of(&collectives.all[number])[places];
        loop {
            let part = parts.get(self.joined[number][group] as usize)?;
            if let Some(awaited) = self.lacks(part.rank, part.call).filter(|_| is_needed(part)) {
                return Some(awaited);
            }
            self.joined[number][group] += 1;
        }
    }

    fn next_event(&self, rank: Rank) -> Option<Event> {
        self.graph.events[rank.index()].get(self.next[rank.index()].0).copied()
    }

    fn step(&mut self, rank: Rank) {
        self.next[rank.index()].0 += 1;
        self.next[rank.index()].1 = self.next_event(rank).map_or(Tick::MAX, Event::tick);
    }
}

pub trait Rules {
    fn awaited(&mut self, event: Event, progress: &mut Progress) -> Option<Awaited>;

    fn pass(&mut self, _: Rank, _: Event) {}

    /// Each waits for the next, and the last for the first. Returns which one passes all the same.
    fn break_cycle(&mut self, cycle: &[Stuck], progress: &Progress) -> usize;
}

pub fn play(graph: &OrderedGraph, rules: &mut impl Rules) {
    let ranks = graph.events.len();
    let joined = vec![[0; 2]; graph.collectives.all.len()];
    let mut progress = Progress { graph, next: vec![(0, 0); ranks], joined };
    let mut chain = Vec::<Stuck>::new();
    let mut places = vec![None; ranks];
    for first in (0..ranks as u32).map(Rank) {
        let mut rank = first;
        loop {
            let stuck = advance(rank, &mut progress, rules);
            let frees_waiter = |waiter: &mut Stuck| {
                stuck.is_none() || progress.lacks(waiter.awaited.0, waiter.awaited.1).is_none()
            };
            if let Some(waiter) = chain.pop_if(frees_waiter) {
                (rank, places[waiter.rank.index()]) = (waiter.rank, None);
                continue;
            }
            let Some(stuck) = stuck else { break };
            places[rank.index()] = Some(chain.len());
            chain.push(stuck);
            rank = stuck.awaited.0;
            if let Some(start) = places[rank.index()] {
                let place = start + rules.break_cycle(&chain[start..], &progress);
                let Stuck { rank: released, event, .. } = chain[place];
                chain.drain(place..).for_each(|stuck| places[stuck.rank.index()] = None);
                rules.pass(released, event);
                progress.step(released);
                rank = released;
            }
        }
    }
}

/// Runs a rank until it must wait, or ends.
fn advance(rank: Rank, progress: &mut Progress, rules: &mut impl Rules) -> Option<Stuck> {
    loop {
        let event = progress.next_event(rank)?;
        if let Some(awaited) = rules.awaited(event, progress) {
            return Some(Stuck { rank, event, awaited });
        }
        rules.pass(rank, event);
        progress.step(rank);
    }
}
