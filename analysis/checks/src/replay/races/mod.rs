//! Message races, after Netzer and Miller, and which of them no earlier race can have caused.

mod alternatives;
mod happens_before;
mod match_times;
mod spawns;
mod vector_clocks;

use std::collections::{BTreeMap, BTreeSet};

use rankscope_graph::FoundCalls;
use rankscope_graph::memory::{Message, OrderedGraph, Tick};
use rankscope_trace::{Rank, TraceError};

use self::alternatives::for_each_race;
use self::happens_before::{BeforeSends, FirstRaces};
use self::match_times::MatchTimes;
use self::spawns::order_after_spawns;
use self::vector_clocks::spread;
use super::engine::call_id;
use crate::context::Context;
use crate::problem::{Kind, Problem};
use crate::words::{abridged, distinct, in_words};

/// Listing every alternative of every instance would take the product of ranks and messages.
const FULLY_LISTED: u64 = 1000;
const FEW_ALTERNATIVES: usize = 8;

/// The races at one line.
#[derive(Default)]
struct Group {
    /// A message that was taken, and then its alternatives.
    example: Vec<Message>,
    first: bool,
    count: u64,
    receivers: BTreeSet<Rank>,
    senders: BTreeSet<Rank>,
}

const TOO_MANY_OPEN: &str = "A rank had too many wildcard receives open at once to compare them all, so a reported message race may be impossible.";
const TOO_MANY_RIVALS: &str = "Past 1,000 message races at a line, only 8 rivals of each were looked at, so its list of senders may lack some.";

/// With notes on the limits that were reached.
pub fn problems(
    context: &Context,
    graph: &OrderedGraph,
) -> Result<(Vec<Problem>, Vec<&'static str>), TraceError> {
    let messages = &graph.messages;
    let times = MatchTimes::of(graph);
    let mut before = BeforeSends::new(graph, &times);
    spread(&context.comms, graph, &times, &mut before);
    order_after_spawns(context, graph, &mut before.of_receiver)?;

    let never = vec![Tick::MAX; graph.events.len()];
    let mut races = FirstRaces { own: never.clone(), heard_of: never.clone() };
    let is_cut = for_each_race(graph, &times, &before, |index, _| {
        let earliest = &mut races.own[messages[index].dst.index()];
        *earliest = times.ticks[index].min(*earliest);
    });
    if races.own == never {
        return Ok(Default::default());
    }
    spread(&context.comms, graph, &times, &mut races);

    let is_unaffected = |sent: &Message| !races.precede(sent.src, graph.entry(sent.src, sent.send));
    let mut groups = BTreeMap::<_, Group>::new();
    let mut skips_rivals = false;
    for_each_race(graph, &times, &before, |index, rivals| {
        let own = &messages[index];
        let Some(chooser) = own.chooser() else { return };
        let group = groups.entry(graph.calls[own.dst.index()].point(chooser)).or_default();
        let may_be_first = is_unaffected(own) && !races.precede(own.dst, times.ticks[index]);
        let needs_all = group.count < FULLY_LISTED || (may_be_first && !group.first);
        let most = if needs_all { usize::MAX } else { FEW_ALTERNATIVES };
        let others: Vec<_> = rivals.take(most).map(|other| &messages[other]).collect();
        skips_rivals = skips_rivals || rivals.next().is_some();
        let first = may_be_first && others.iter().copied().any(is_unaffected);
        group.receivers.insert(own.dst);
        group.senders.extend(others.iter().chain([&own]).map(|message| message.src));
        if group.count == 0 || (first && !group.first) {
            group.example = [own].into_iter().chain(others).copied().collect();
            group.example[1..].sort_by_key(|other| other.src);
            group.first = first;
        }
        group.count += 1;
    });

    let shown = groups.values().flat_map(|group| &group.example);
    let sends = shown.map(|message| call_id(message.src, Some(message.send)));
    let taken = groups.values().map(|group| &group.example[0]);
    let calls = context.find(sends.chain(taken.map(|own| call_id(own.dst, own.chooser()))))?;
    let mut problems: Vec<_> =
        groups.into_values().map(|group| problem(context, group, &calls)).collect();
    // Races can affect each other in a circle, and still one of them began it.
    if problems.iter().all(|problem| !problem.first)
        && let Some(earliest) = problems.iter_mut().min_by_key(|problem| problem.during.end_ns)
    {
        earliest.first = true;
    }
    let notes = [(is_cut || times.is_cut, TOO_MANY_OPEN), (skips_rivals, TOO_MANY_RIVALS)];
    Ok((
        problems,
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect(),
    ))
}

fn problem(context: &Context, group: Group, calls: &FoundCalls) -> Problem {
    let own @ Message { src, dst, .. } = group.example[0];
    let receive = calls.get(call_id(dst, own.chooser()));
    let text = format!(
        "Rank {dst}'s {} took a message from rank {src}, and could as well have taken one from {}. That is harmless if the order does not matter.",
        context.describe(&receive),
        in_words(group.example[1..].iter().map(|other| &other.src))
    );
    let line = |(number, &Message { src, send, facts, .. }): (usize, &Message)| {
        let role = if number == 0 { "taken" } else { "rival" };
        let send = context.describe(&calls.get(call_id(src, Some(send))));
        format!(
            "{role}: rank {src}'s {send}, tag {}, on {}",
            facts.tag,
            context.comm_name(facts.comm)
        )
    };
    Problem {
        ranks: distinct(group.receivers.iter().chain(&group.senders).copied()),
        first: group.first,
        sites: context.sites([&receive]),
        details: abridged(group.example.iter().enumerate().map(line)),
        count: group.count,
        receivers: group.receivers.into_iter().collect(),
        senders: group.senders.into_iter().collect(),
        ..Problem::at(Kind::MessageRace, text, &receive)
    }
}
