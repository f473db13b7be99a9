//! Message races, after Netzer and Miller, and which of them no earlier race can have caused.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashMap;

use super::calls::{Number, Tick};
use super::knowledge::{Clock, Meaning, spread};
use super::messages::Message;
use super::rivals::{Pasts, for_each_race};
use super::script::{Act, Event, Script};
use super::settling::Settling;
use crate::context::{CallId, Context, FoundCalls, abridged, in_words};
use crate::problem::{Kind, Problem, distinct};

/// Listing every rival of every instance would take the product of ranks and messages.
const FULLY_LISTED: u64 = 1000;
const FEW_RIVALS: usize = 8;

/// One component for each rank that has wildcard receives, or whose sends prove something of one.
struct Positions<'a> {
    script: &'a Script,
    components: Vec<Option<usize>>,
    /// By message: the last tick of its receiver that happens before its send.
    known: Vec<Tick>,
    /// By rank: it has receives with proofs, so the messages to it keep their whole clocks.
    has_proofs: Vec<bool>,
    clocks: FxHashMap<usize, Clock>,
}

impl<'a> Positions<'a> {
    fn of(context: &Context, script: &'a Script, settling: &Settling) -> Self {
        let (messages, ranks) = (&script.messages, script.events.len());
        let (mut is_followed, mut has_proofs) = (vec![false; ranks], vec![false; ranks]);
        messages
            .iter()
            .filter(|it| it.any_source)
            .for_each(|it| is_followed[it.dst.index()] = true);
        for (&index, proofs) in settling.proofs.iter().filter(|it| messages[*it.0].any_source) {
            has_proofs[messages[index].dst.index()] = true;
            proofs.iter().for_each(|(sender, _)| is_followed[sender.index()] = true);
        }
        let mut numbers = 0..;
        let components =
            is_followed.into_iter().map(|it| if it { numbers.next() } else { None }).collect();
        let mut positions = Self {
            script,
            components,
            known: vec![0; messages.len()],
            has_proofs,
            clocks: FxHashMap::default(),
        };
        spread(context, script, settling, &mut positions);
        positions
    }
}

impl Pasts for Positions<'_> {
    fn of_receiver(&self, message: usize) -> Tick {
        self.known[message]
    }

    fn includes(&self, message: usize, (rank, tick): (Rank, Tick)) -> bool {
        let clock = self.clocks.get(&message).zip(self.components[rank.index()]);
        clock.is_some_and(|(clock, component)| clock.get(component) >= tick)
    }
}

impl Meaning for Positions<'_> {
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)> {
        Some((self.components[rank.index()]?, tick))
    }

    fn observe(&mut self, _: Rank, event: Event, clock: &Clock) {
        if event.act() != Act::Send {
            return;
        }
        let dst = self.script.messages[event.index()].dst.index();
        self.known[event.index()] = self.components[dst].map_or(0, |it| clock.get(it));
        self.clocks.extend(self.has_proofs[dst].then(|| (event.index(), clock.clone())));
    }
}

/// One component, which says whether any race has happened before. Both lists are by rank.
struct Influence {
    own_race: Vec<Tick>,
    heard: Vec<Tick>,
}

impl Meaning for Influence {
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)> {
        (tick >= self.own_race[rank.index()]).then_some((0, 1))
    }

    fn observe(&mut self, rank: Rank, event: Event, clock: &Clock) {
        if event.act() != Act::Send && clock.get(0) > 0 {
            self.heard[rank.index()] = self.heard[rank.index()].min(event.tick());
        }
    }
}

impl Influence {
    fn precedes(&self, rank: Rank, tick: Tick) -> bool {
        self.own_race[rank.index()].min(self.heard[rank.index()]) < tick
    }
}

/// The races at one line.
#[derive(Default)]
struct Group {
    /// A message and its rivals.
    example: (usize, Vec<usize>),
    first: bool,
    count: u64,
    receivers: BTreeSet<Rank>,
    senders: BTreeSet<Rank>,
}

pub fn problems(context: &Context, script: &Script) -> Result<Vec<Problem>, TraceError> {
    let (messages, ranks, settling) = (&script.messages, script.events.len(), Settling::of(script));
    let (positions, settled) = (Positions::of(context, script, &settling), &settling.ticks);

    let mut earliest = vec![(Tick::MAX, usize::MAX); ranks];
    for_each_race(script, &settling, &positions, |index, _| {
        let earliest = &mut earliest[messages[index].dst.index()];
        *earliest = (settled[index], index).min(*earliest);
    });
    if earliest.iter().all(|it| it.0 == Tick::MAX) {
        return Ok(Vec::new());
    }
    let mut influence = Influence {
        own_race: earliest.iter().map(|it| it.0).collect(),
        heard: vec![Tick::MAX; ranks],
    };
    spread(context, script, &settling, &mut influence);

    let is_unaffected =
        |it: &Message| !influence.precedes(it.src, script.calls.of_rank(it.src).entry(it.send));
    let mut groups = BTreeMap::<_, Group>::new();
    for_each_race(script, &settling, &positions, |index, rivals| {
        let own = &messages[index];
        let Some(chooser) = own.chooser() else { return };
        let group = groups.entry(script.calls.of_rank(own.dst).point(chooser)).or_default();
        let may_be_first = is_unaffected(own) && !influence.precedes(own.dst, settled[index]);
        let most = if group.count < FULLY_LISTED || (may_be_first && !group.first) {
            usize::MAX
        } else {
            FEW_RIVALS
        };
        let rivals: Vec<_> = rivals.take(most).collect();
        let first = may_be_first && rivals.iter().any(|&it| is_unaffected(&messages[it]));
        group.receivers.insert(own.dst);
        group.senders.extend(rivals.iter().chain([&index]).map(|&it| messages[it].src));
        if group.count == 0 || (first && !group.first) {
            (group.example, group.first) = ((index, rivals), first);
        }
        group.count += 1;
    });

    let ids = |(index, rivals): &(usize, Vec<usize>)| {
        let sends = rivals.iter().chain([index]).map(|&it| send_of(&messages[it]));
        Vec::from_iter(sends.chain([receive_of(&messages[*index])]))
    };
    let calls = context.find(groups.values().flat_map(|group| ids(&group.example)))?;
    let mut problems: Vec<_> =
        groups.into_values().map(|it| problem(context, messages, it, &calls)).collect();
    // Races can affect each other in a circle, and still one of them began it.
    if problems.iter().all(|problem| !problem.first) {
        problems
            .iter_mut()
            .min_by_key(|it| it.during.end_ns)
            .into_iter()
            .for_each(|it| it.first = true);
    }
    Ok(problems)
}

fn send_of(message: &Message) -> CallId {
    (message.src, message.send.0.into())
}

fn receive_of(message: &Message) -> CallId {
    (message.dst, message.chooser().map_or(u64::MAX, |Number(call)| call.into()))
}

fn problem(context: &Context, messages: &[Message], group: Group, calls: &FoundCalls) -> Problem {
    let own = &messages[group.example.0];
    let mut rivals: Vec<_> = group.example.1.iter().map(|&index| &messages[index]).collect();
    rivals.sort_by_key(|rival| rival.src);
    let receive = calls.get(receive_of(own));
    let text = format!(
        "Rank {}'s {} took a message from rank {}, and could as well have taken one from {}. That is harmless if the order does not matter.",
        own.dst,
        context.describe(&receive),
        own.src,
        in_words(rivals.iter().map(|rival| &rival.src))
    );
    let line = |(number, it): (usize, &&Message)| {
        let (role, send) = (
            if number == 0 { "taken" } else { "rival" },
            context.describe(&calls.get(send_of(it))),
        );
        format!(
            "{role}: rank {}'s {send}, tag {}, on {}",
            it.src,
            it.tag,
            context.comms.name(it.comm)
        )
    };
    rivals.insert(0, own);
    Problem {
        ranks: distinct(group.receivers.iter().chain(&group.senders).copied()),
        first: group.first,
        sites: context.sites([&receive]),
        details: abridged(rivals.iter().enumerate().map(line)),
        count: group.count,
        receivers: group.receivers.into_iter().collect(),
        senders: group.senders.into_iter().collect(),
        ..Problem::at(Kind::MessageRace, text, &receive)
    }
}
