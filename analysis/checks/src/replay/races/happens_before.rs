//! What happens before each send, and whether a race does.

use rankscope_graph::memory::{Act, Event, OrderedGraph, Tick};
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::match_times::MatchTimes;
use super::vector_clocks::{Clock, Observer};

/// One component for each rank that has wildcard receives, or whose sends prove something of one.
pub struct BeforeSends<'a> {
    graph: &'a OrderedGraph,
    components: Vec<Option<usize>>,
    /// By message: the last tick of its receiver that happens before its send.
    pub of_receiver: Vec<Tick>,
    /// By rank: it has receives with proofs, so the messages to it keep their whole clocks.
    has_proofs: Vec<bool>,
    clocks: FxHashMap<usize, Clock>,
}

impl<'a> BeforeSends<'a> {
    pub fn new(graph: &'a OrderedGraph, times: &MatchTimes) -> Self {
        let messages = &graph.messages;
        let mut is_followed = vec![false; graph.events.len()];
        let mut has_proofs = is_followed.clone();
        for message in messages.iter().filter(|message| message.facts.any_source) {
            is_followed[message.dst.index()] = true;
        }
        for (&index, proofs) in
            times.proofs.iter().filter(|(index, _)| messages[**index].facts.any_source)
        {
            has_proofs[messages[index].dst.index()] = true;
            proofs.iter().for_each(|(sender, _)| is_followed[sender.index()] = true);
        }
        let mut numbers = 0..;
        let components =
            is_followed.iter().map(|followed| followed.then(|| numbers.next())?).collect();
        let of_receiver = vec![0; messages.len()];
        Self { graph, components, of_receiver, has_proofs, clocks: FxHashMap::default() }
    }

    pub fn includes(&self, message: usize, (rank, tick): (Rank, Tick)) -> bool {
        let clock = self.clocks.get(&message).zip(self.components[rank.index()]);
        clock.is_some_and(|(clock, component)| clock.get(component) >= tick)
    }
}

impl Observer for BeforeSends<'_> {
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)> {
        Some((self.components[rank.index()]?, tick))
    }

    fn observe(&mut self, _: Rank, event: Event, clock: &Clock) {
        if event.act() == Act::Send {
            let dst = self.graph.messages[event.index()].dst.index();
            self.of_receiver[event.index()] = self.components[dst].map_or(0, |own| clock.get(own));
            self.clocks.extend(self.has_proofs[dst].then(|| (event.index(), clock.clone())));
        }
    }
}

/// One component, which says whether any race has happened before. Both lists are by rank.
pub struct FirstRaces {
    pub own: Vec<Tick>,
    pub heard_of: Vec<Tick>,
}

impl FirstRaces {
    pub fn precede(&self, rank: Rank, tick: Tick) -> bool {
        self.own[rank.index()].min(self.heard_of[rank.index()]) < tick
    }
}

impl Observer for FirstRaces {
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)> {
        (tick >= self.own[rank.index()]).then_some((0, 1))
    }

    fn observe(&mut self, rank: Rank, event: Event, clock: &Clock) {
        if event.act() != Act::Send && clock.get(0) > 0 {
            self.heard_of[rank.index()] = self.heard_of[rank.index()].min(event.tick());
        }
    }
}
