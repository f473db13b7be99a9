//! Replays a run with no buffering: every standard send waits for its receive, and every collective
//! for all members. Where that stops, the program has relied on what MPI does not promise.

use std::collections::BTreeMap;

use rankscope_graph::memory::{Act, CallNumber, Event, Match, Message, OrderedGraph, Series};
use rankscope_graph::rules::{Pattern, Protocol};
use rankscope_graph::{CallId, FoundCalls};
use rankscope_query::names::Point;
use rankscope_trace::{Rank, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::engine::{Awaited, Progress, Rules, Stuck, call_id, play};
use crate::context::Context;
use crate::problem::{Kind, Problem};
use crate::words::{abridged, capitalised, distinct, first_three, in_words};

/// Among so many receives before and after it, a message might have gone to another.
const MOST_ALTERNATIVES: usize = 256;
const TOO_FAR: &str = "A message was compared only with the 256 receives before and after its own, so a wildcard receive further off may make a reported unsafe send harmless.";

/// Cycles through the same lines.
struct Group {
    first_cycle: Vec<Stuck>,
    cycles: u64,
    ranks: FxHashSet<Rank>,
}

struct Unbuffered<'a> {
    context: &'a Context<'a>,
    graph: &'a OrderedGraph,
    /// By rank, the first message that a receive from any source took.
    first_wildcards: FxHashMap<Rank, usize>,
    /// A cycle was reported although the search for a way out was cut short.
    is_cut: bool,
    /// The messages whose receives were let through without them.
    diverted: FxHashSet<usize>,
    groups: BTreeMap<Vec<Point>, Group>,
}

/// With a note if a limit was reached.
pub fn problems(
    context: &Context,
    graph: &OrderedGraph,
) -> Result<(Vec<Problem>, Vec<&'static str>), TraceError> {
    let wildcards = graph.messages.iter().enumerate().filter(|(_, own)| own.facts.any_source);
    let first_wildcards = wildcards.rev().map(|(index, own)| (own.dst, index)).collect();
    let (diverted, groups) = Default::default();
    let mut rules = Unbuffered { context, graph, first_wildcards, is_cut: false, diverted, groups };
    play(graph, &mut rules);
    let stuck = rules.groups.values().flat_map(|group| &group.first_cycle);
    let calls = context.find(stuck.map(|stuck| rules.begun_by(stuck)))?;
    let problems = rules.groups.values().map(|group| rules.problem(group, &calls));
    Ok((problems.collect(), Vec::from_iter(rules.is_cut.then_some(TOO_FAR))))
}

impl Rules for Unbuffered<'_> {
    fn awaited(&mut self, event: Event, progress: &mut Progress) -> Option<Awaited> {
        let collectives = &self.graph.collectives;
        match event.act() {
            Act::Arrival | Act::SendDone => {
                let message = &self.graph.messages[event.index()];
                progress.lacks_other_end(event, message, false).filter(|_| message.facts.is_certain)
            }
            Act::Leave => {
                let (own, collective) = collectives.get(event.index());
                let parts = collectives.parts_of(collective);
                if matches!(own.series, Series::Fences(_)) {
                    None
                } else if collective.pattern == Pattern::ForNeighbours {
                    let peers =
                        |outgoing| self.context.comms.neighbours(own.comm, own.rank, outgoing);
                    let mut peers = peers(false).iter().chain(peers(true));
                    peers.find_map(|&peer| {
                        progress.lacks(peer, parts[collectives.find(collective, peer)?].call)
                    })
                } else {
                    progress.lacks_member(own.collective, 0..parts.len(), |_| true)
                }
            }
            Act::Send | Act::Receive | Act::Join => None,
        }
    }

    fn break_cycle(&mut self, cycle: &[Stuck], progress: &Progress) -> usize {
        if let Some(place) = (0..cycle.len()).find(|&at| self.has_a_way_out(cycle, at, progress)) {
            let event = cycle[place].event;
            self.diverted.extend((event.act() == Act::Arrival).then_some(event.index()));
            return place;
        }
        let culprits = self.culprits(cycle);
        let Some(&released) = culprits.first() else { return 0 };
        self.is_cut |= cycle.iter().any(|stuck| self.has_far_alternatives(stuck.event));
        let point = |&place: &usize| {
            let (rank, call) = self.begun_by(&cycle[place]);
            self.graph.calls[rank.index()].point(CallNumber::new(call as u32))
        };
        let lines = distinct(culprits.iter().map(point));
        let new = || Group { first_cycle: cycle.to_vec(), cycles: 0, ranks: FxHashSet::default() };
        let group = self.groups.entry(lines).or_insert_with(new);
        group.cycles += 1;
        group.ranks.extend(cycle.iter().map(|stuck| stuck.rank));
        released
    }
}

impl Unbuffered<'_> {
    /// The call that began what an event waits for, and the one that waits.
    fn calls_of(&self, event: Event) -> [Option<CallNumber>; 2] {
        let message = || &self.graph.messages[event.index()];
        let part = || self.graph.collectives.get(event.index()).0;
        match event.act() {
            Act::Join | Act::Leave => [Some(part().call), part().done],
            Act::Receive | Act::Arrival => [message().chooser(), message().arrival],
            Act::Send | Act::SendDone => [Some(message().send), message().send_done],
        }
    }

    fn begun_by(&self, stuck: &Stuck) -> CallId {
        call_id(stuck.rank, self.calls_of(stuck.event)[0])
    }

    /// Whether the rank might have gone on differently, had its call not completed.
    fn has_a_way_out(&self, cycle: &[Stuck], place: usize, progress: &Progress) -> bool {
        let Stuck { rank, event, .. } = cycle[place];
        let [_, Some(call)] = self.calls_of(event) else { return true };
        let calls = &self.graph.calls[rank.index()];
        let (_, wanted) = cycle[(place + cycle.len() - 1) % cycle.len()].awaited;
        let function = self.context.function(self.context.names.function(calls.point(call)).name);
        let may_choose = function.is_none_or(|function| function.is_poll() || function.takes_any());
        if may_choose || calls.thread(wanted) != calls.thread(call) {
            return true;
        }
        let could_take = |wildcard: &Message, other: &Message| {
            wildcard.facts.any_source && wildcard.src != other.src && wildcard.accepts(other)
        };
        match (event.act(), self.graph.messages.split_at_checked(event.index())) {
            // A wildcard receive might take another sender's message first.
            (Act::Arrival, Some((_, [own, later @ ..]))) => {
                later.iter().take(MOST_ALTERNATIVES).any(|other| could_take(own, other))
            }
            // An earlier one, whose own message would come too late, might take this one.
            (Act::SendDone, Some((earlier, [own, ..])))
                if self.first_wildcards.contains_key(&own.dst) =>
            {
                earlier.iter().enumerate().rev().take(MOST_ALTERNATIVES).any(|(index, other)| {
                    could_take(other, own)
                        && (self.diverted.contains(&index)
                            || progress.lacks(other.src, other.send).is_some())
                })
            }
            _ => false,
        }
    }

    /// Whether [`Self::has_a_way_out`] leaves out receives that might give one.
    fn has_far_alternatives(&self, event: Event) -> bool {
        let (messages, index) = (&self.graph.messages, event.index());
        match event.act() {
            Act::Arrival => {
                let beyond = messages.get(index + 1 + MOST_ALTERNATIVES);
                messages[index].facts.any_source
                    && beyond.is_some_and(|other| other.dst == messages[index].dst)
            }
            Act::SendDone => (self.first_wildcards.get(&messages[index].dst))
                .is_some_and(|first| first + MOST_ALTERNATIVES < index),
            _ => false,
        }
    }

    /// The places of the sends that MPI may buffer, or else of the collectives that need not wait.
    fn culprits(&self, cycle: &[Stuck]) -> Vec<usize> {
        let places = |act| (0..cycle.len()).filter(move |&place| cycle[place].event.act() == act);
        let index = |place: &usize| cycle[*place].event.index();
        let may_be_buffered =
            |place: &usize| self.graph.messages[index(place)].protocol == Protocol::BySize;
        let may_return_early = |place: &usize| {
            let (_, collective) = self.graph.collectives.get(index(place));
            !(collective.is_barrier && collective.is_exact)
        };
        let sends = Vec::from_iter(places(Act::SendDone).filter(may_be_buffered));
        if sends.is_empty() { places(Act::Leave).filter(may_return_early).collect() } else { sends }
    }

    fn problem(&self, group: &Group, calls: &FoundCalls) -> Problem {
        let (context, cycle) = (self.context, &group.first_cycle);
        let places = self.culprits(cycle);
        let culprits: Vec<_> =
            places.iter().map(|&place| calls.get(self.begun_by(&cycle[place]))).collect();
        let cause = match cycle[places[0]].event.act() {
            Act::SendDone => {
                "buffered the message. A larger message or another MPI would deadlock. Post the receive first, or use MPI_Sendrecv."
            }
            _ => {
                "let the collective return before all had joined. Another MPI would deadlock. Put the calls in the same order on all ranks."
            }
        };
        let ranks = capitalised(in_words(culprits.iter().map(|call| &call.rank)));
        let named = first_three(&distinct(culprits.iter().map(|call| context.describe(call))));
        let text = format!("{ranks} got past {named} only because MPI {cause}");
        let line = |stuck @ &Stuck { rank, event, awaited: (peer, _) }: &Stuck| {
            let call = context.describe(&calls.get(self.begun_by(stuck)));
            let direction = match event.act() {
                Act::SendDone => "sending to",
                Act::Arrival => "receiving from",
                _ => return format!("rank {rank} would wait in {call} for rank {peer}"),
            };
            let Match { tag, comm, .. } = self.graph.messages[event.index()].facts;
            let envelope = context.envelope(peer.0.cast_signed(), tag, comm);
            format!("rank {rank} would wait in {call}, {direction} {envelope}")
        };
        Problem {
            ranks: distinct(group.ranks.iter().copied()),
            sites: context.sites(&culprits),
            details: abridged(cycle.iter().map(line)),
            count: group.cycles,
            ..Problem::at(Kind::UnsafeSend, text, &culprits[0])
        }
    }
}
