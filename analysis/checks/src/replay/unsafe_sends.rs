//! Replays a run with no buffering: every standard send waits for its receive, and every collective
//! for all members. Where that stops, the program has relied on what MPI does not promise.

use std::collections::BTreeMap;

use rankscope_calls::{Class, Function};
use rankscope_trace::rows::SendMode;
use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashSet;

use super::calls::Number;
use super::engine::{Awaited, Progress, Rules, Stuck, play};
use super::meetings::Series;
use super::messages::Message;
use super::script::{Act, Event, Script};
use crate::context::{CallId, Context, FoundCalls, abridged, capitalised, in_words};
use crate::problem::{Kind, Problem, distinct};
use rankscope_graph::communicators::Pattern;
use rankscope_query::names::Point;

/// Among so many receives before and after it, a message might have gone to another.
const MOST_ALTERNATIVES: usize = 256;

/// Cycles through the same lines.
struct Group {
    first_cycle: Vec<Stuck>,
    cycles: u64,
    ranks: FxHashSet<Rank>,
}

struct Unbuffered<'a> {
    context: &'a Context<'a>,
    script: &'a Script,
    /// By meeting: how many of its parts are known to have joined.
    joined: Vec<u32>,
    /// The messages whose receives were let through without them.
    diverted: FxHashSet<usize>,
    groups: BTreeMap<Vec<Point>, Group>,
}

pub fn problems(context: &Context, script: &Script) -> Result<Vec<Problem>, TraceError> {
    let joined = vec![0; script.meetings.all.len()];
    let mut rules = Unbuffered {
        context,
        script,
        joined,
        diverted: FxHashSet::default(),
        groups: BTreeMap::new(),
    };
    play(script, &mut rules);
    let stuck = rules.groups.values().flat_map(|group| &group.first_cycle);
    let calls = context.find(stuck.map(|it| rules.begun_by(it)))?;
    Ok(rules.groups.values().map(|group| rules.problem(group, &calls)).collect())
}

impl Rules for Unbuffered<'_> {
    fn awaited(&mut self, event: Event, progress: &Progress) -> Option<Awaited> {
        let (script, message) =
            (self.script, || Some(&self.script.messages[event.index()]).filter(|it| it.is_certain));
        match event.act() {
            Act::Arrival => message().and_then(|it| progress.lacks(it.src, it.send)),
            Act::SendDone => {
                let it = message()
                    .filter(|it| matches!(it.mode, SendMode::Standard | SendMode::Synchronous))?;
                progress.lacks(it.dst, it.receive.get()?)
            }
            Act::Leave => {
                let (own, meeting) = script.part(event);
                if matches!(own.series, Series::Fences(_)) {
                    return None;
                } else if meeting.pattern == Pattern::ForNeighbours {
                    let peers = [false, true].map(|outgoing| {
                        self.context.comms.neighbours(own.comm, own.rank, outgoing)
                    });
                    return peers.into_iter().flatten().find_map(|&peer| {
                        progress.lacks(
                            peer,
                            script.meetings.parts[script.meetings.find(meeting, peer)? as usize]
                                .call,
                        )
                    });
                }
                let joined = &mut self.joined[own.meeting as usize];
                script.meetings.parts_of(meeting)[*joined as usize..].iter().find_map(|part| {
                    progress.lacks(part.rank, part.call).or_else(|| {
                        *joined += 1;
                        None
                    })
                })
            }
            Act::Send | Act::Receive | Act::Join => None,
        }
    }

    fn break_cycle(&mut self, cycle: &[Stuck], progress: &Progress) -> usize {
        if let Some(place) =
            (0..cycle.len()).find(|&place| self.has_a_way_out(cycle, place, progress))
        {
            let event = cycle[place].event;
            self.diverted.extend((event.act() == Act::Arrival).then_some(event.index()));
            return place;
        }
        let culprits = self.culprits(cycle);
        let Some(&released) = culprits.first() else { return 0 };
        let point = |&place: &usize| {
            let (rank, call) = self.begun_by(&cycle[place]);
            self.script.calls.of_rank(rank).point(Number(call as u32))
        };
        let lines = distinct(culprits.iter().map(point));
        let new = || Group { first_cycle: cycle.to_vec(), cycles: 0, ranks: FxHashSet::default() };
        let group = self.groups.entry(lines).or_insert_with(new);
        group.cycles += 1;
        group.ranks.extend(cycle.iter().map(|it| it.rank));
        released
    }
}

impl Unbuffered<'_> {
    /// Whether the rank might have gone on differently, had its call not completed.
    fn has_a_way_out(&self, cycle: &[Stuck], place: usize, progress: &Progress) -> bool {
        let (Stuck { rank, event, .. }, script) = (cycle[place], self.script);
        let Some(call) = script.waiting_call(event) else { return true };
        let calls = script.calls.of_rank(rank);
        let (_, wanted) = cycle[(place + cycle.len() - 1) % cycle.len()].awaited;
        let name = self.context.names.function(calls.point(call)).name;
        let may_choose = |it: &Function| {
            it.is_poll()
                || (it.class == Class::Wait && (name.ends_with("any") || name.ends_with("some")))
        };
        if calls.thread(wanted) != calls.thread(call)
            || self.context.function(name).is_none_or(may_choose)
        {
            return true;
        }
        let is_rival = |wildcard: &Message, other: &Message| {
            wildcard.any_source && wildcard.src != other.src && wildcard.accepts(other)
        };
        match (event.act(), script.messages.split_at_checked(event.index())) {
            // A wildcard receive might take another sender's message first.
            (Act::Arrival, Some((_, [own, later @ ..]))) => {
                later.iter().take(MOST_ALTERNATIVES).any(|it| is_rival(own, it))
            }
            // An earlier one, whose own message would come too late, might take this one.
            (Act::SendDone, Some((earlier, [own, ..]))) => {
                let is_free = |index, it: &Message| {
                    self.diverted.contains(&index) || progress.lacks(it.src, it.send).is_some()
                };
                let mut nearest = earlier.iter().enumerate().rev().take(MOST_ALTERNATIVES);
                script.has_wildcards
                    && nearest.any(|(index, it)| is_rival(it, own) && is_free(index, it))
            }
            _ => false,
        }
    }

    /// The places of the standard sends, or else of the collectives that need not wait.
    fn culprits(&self, cycle: &[Stuck]) -> Vec<usize> {
        let places = |is_wanted: &dyn Fn(Event) -> bool| {
            Vec::from_iter((0..cycle.len()).filter(|&place| is_wanted(cycle[place].event)))
        };
        let sends = places(&|it| {
            it.act() == Act::SendDone && self.script.messages[it.index()].mode == SendMode::Standard
        });
        match sends.is_empty() {
            true => places(&|it| {
                it.act() == Act::Leave
                    && !(self.script.part(it).1.is_barrier && self.script.part(it).1.is_exact)
            }),
            false => sends,
        }
    }

    fn begun_by(&self, stuck: &Stuck) -> CallId {
        let call = match stuck.event.act() {
            Act::Leave => Some(self.script.part(stuck.event).0.call),
            Act::Arrival => self.script.messages[stuck.event.index()].chooser(),
            _ => Some(self.script.messages[stuck.event.index()].send),
        };
        (stuck.rank, call.map_or(u64::MAX, |call| call.0.into()))
    }

    fn problem(&self, group: &Group, calls: &FoundCalls) -> Problem {
        let (context, cycle) = (self.context, &group.first_cycle);
        let places = self.culprits(cycle);
        let culprits: Vec<_> =
            places.iter().map(|&place| calls.get(self.begun_by(&cycle[place]))).collect();
        let named = distinct(culprits.iter().map(|call| context.describe(call)));
        let (cause, advice) = match cycle[places[0]].event.act() {
            Act::SendDone => (
                "buffered the message",
                "A larger message or another MPI would deadlock. Post the receive first, or use MPI_Sendrecv.",
            ),
            _ => (
                "let the collective return before all had joined",
                "Another MPI would deadlock. Put the calls in the same order on all ranks.",
            ),
        };
        let ranks = distinct(culprits.iter().map(|it| it.rank));
        let text = format!(
            "{} got past {} only because MPI {cause}. {advice}",
            capitalised(in_words(&ranks)),
            named[..named.len().min(3)].join(" and ")
        );
        let line = |it: &Stuck| {
            let call = context.describe(&calls.get(self.begun_by(it)));
            let message = || &self.script.messages[it.event.index()];
            let envelope =
                || context.envelope(it.awaited.0.0.cast_signed(), message().tag, message().comm);
            match it.event.act() {
                Act::SendDone => {
                    format!("rank {} would wait in {call}, sending to {}", it.rank, envelope())
                }
                Act::Arrival => {
                    format!("rank {} would wait in {call}, receiving from {}", it.rank, envelope())
                }
                _ => format!("rank {} would wait in {call} for rank {}", it.rank, it.awaited.0),
            }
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
