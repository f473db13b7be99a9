//! Spreads vector clocks through a run, along all that orders one rank's calls after another's.

use std::rc::Rc;

use rankscope_trace::Rank;
use rankscope_trace::rows::SendMode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::Tick;
use super::engine::{Awaited, Progress, Rules, Stuck, play};
use super::meetings::{Meeting, Part};
use super::script::{Act, Event, Script};
use super::settling::Settling;
use crate::context::Context;
use rankscope_graph::communicators::Pattern;

/// Missing components are 0. Copies share their memory until one changes.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Vec<Tick>>>);

impl Clock {
    pub fn get(&self, component: usize) -> Tick {
        self.0.as_ref().and_then(|ticks| ticks.get(component)).copied().unwrap_or(0)
    }

    fn raise(&mut self, component: usize, tick: Tick) {
        if self.get(component) < tick {
            self.widened(component + 1)[component] = tick;
        }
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
pub trait Meaning {
    /// The component and the value by which others learn that a rank has come this far.
    fn stamp(&self, rank: Rank, tick: Tick) -> Option<(usize, Tick)>;

    /// Called for each send, and after each event that waits.
    fn observe(&mut self, rank: Rank, event: Event, clock: &Clock);
}

/// The members' clocks at their entries. The first `folded` each include all before them.
struct Gathering {
    clocks: Vec<Option<Clock>>,
    folded: usize,
    /// The members that have yet to join or to leave.
    visits: usize,
}

struct Spreading<'a, M> {
    context: &'a Context<'a>,
    script: &'a Script,
    settling: &'a Settling,
    /// The forerunners, whose clocks are needed more than once.
    kept: FxHashSet<usize>,
    meaning: &'a mut M,
    clocks: Vec<Clock>,
    /// By message: the sender's clock, and for a synchronous one the receiver's.
    sent: Vec<Clock>,
    replies: FxHashMap<usize, Clock>,
    gatherings: FxHashMap<u32, Gathering>,
    /// By meeting: so many of its parts have joined or give nothing.
    joined: Vec<u32>,
}

/// Whose data a member gets.
enum Sources {
    /// Of the meeting's first so many parts, those that give any.
    Leading(usize),
    Parts(Vec<u32>),
}

pub fn spread(context: &Context, script: &Script, settling: &Settling, meaning: &mut impl Meaning) {
    let mut rules = Spreading {
        context,
        script,
        settling,
        kept: settling.forerunners.values().flatten().copied().collect(),
        meaning,
        clocks: vec![Clock::default(); script.events.len()],
        sent: vec![Clock::default(); script.messages.len()],
        replies: FxHashMap::default(),
        gatherings: FxHashMap::default(),
        joined: vec![0; script.meetings.all.len()],
    };
    play(script, &mut rules);
}

fn gives(part: &Part, meeting: &Meeting) -> bool {
    meeting.is_barrier || part.bytes_sent > 0
}

impl<'a, M: Meaning> Spreading<'a, M> {
    fn sources(&self, event: Event) -> Sources {
        let ((own, meeting), meetings) = (self.script.part(event), &self.script.meetings);
        let givers = |ranks: &[Rank]| {
            let parts = ranks.iter().filter_map(|&rank| meetings.find(meeting, rank));
            Sources::Parts(
                parts.filter(|&it| gives(&meetings.parts[it as usize], meeting)).collect(),
            )
        };
        match meeting.pattern {
            _ if !meeting.is_barrier && own.bytes_received == 0 => Sources::Leading(0),
            Pattern::AllForAll(_) | Pattern::RootForAll => Sources::Leading(meeting.parts.len()),
            Pattern::ForLowerRanks => {
                Sources::Leading(event.index() - meeting.parts.start as usize)
            }
            Pattern::AllForRoot => givers(own.root.as_slice()),
            Pattern::ForNeighbours => {
                givers(self.context.comms.neighbours(own.comm, own.rank, false))
            }
        }
    }

    /// For an event that learns of its message's match.
    fn forerunners(&self, event: Event) -> &'a [usize] {
        let is_synchronous = || self.script.messages[event.index()].mode == SendMode::Synchronous;
        let learns =
            event.act() == Act::Arrival || (event.act() == Act::SendDone && is_synchronous());
        self.settling.forerunners.get(&event.index()).filter(|_| learns).map_or(&[], Vec::as_slice)
    }

    fn stamped(&self, rank: Rank, tick: Tick) -> Clock {
        let mut clock = self.clocks[rank.index()].clone();
        self.meaning
            .stamp(rank, tick)
            .into_iter()
            .for_each(|(component, value)| clock.raise(component, value));
        clock
    }

    fn visit<T>(&mut self, event: Event, visitor: impl FnOnce(&mut Gathering) -> T) -> T {
        let (own, meeting) = self.script.part(event);
        let parts = self.script.meetings.parts_of(meeting);
        let gathering = self.gatherings.entry(own.meeting).or_insert_with(|| Gathering {
            clocks: parts.iter().map(|part| (!gives(part, meeting)).then(Clock::default)).collect(),
            folded: 0,
            visits: parts.len() + parts.iter().filter_map(|part| part.done.get()).count(),
        });
        let result = visitor(gathering);
        gathering.visits -= 1;
        if gathering.visits == 0 {
            self.gatherings.remove(&own.meeting);
        }
        result
    }
}

impl Gathering {
    /// Of those that have joined.
    fn gather(&mut self, sources: &Sources, first_part: u32) -> Clock {
        let mut sum = Clock::default();
        match sources {
            Sources::Parts(parts) => {
                let clocks =
                    parts.iter().filter_map(|&it| self.clocks[(it - first_part) as usize].as_ref());
                clocks.for_each(|clock| sum.merge(clock));
            }
            &Sources::Leading(count) => {
                while self.folded < count
                    && let (before, [Some(next), ..]) = self.clocks.split_at_mut(self.folded)
                {
                    before.last().into_iter().flatten().for_each(|clock| next.merge(clock));
                    self.folded += 1;
                }
                let from = self.folded.min(count).saturating_sub(1);
                self.clocks[from..count].iter().flatten().for_each(|clock| sum.merge(clock));
            }
        }
        sum
    }
}

impl<M: Meaning> Rules for Spreading<'_, M> {
    fn awaited(&mut self, event: Event, progress: &Progress) -> Option<Awaited> {
        let (script, message) = (self.script, || &self.script.messages[event.index()]);
        let mut forerunners = self.forerunners(event).iter().map(|&it| &script.messages[it]);
        if let Some(awaited) = forerunners.find_map(|it| progress.lacks(it.src, it.send)) {
            return Some(awaited);
        }
        match event.act() {
            Act::Arrival => progress.lacks(message().src, message().send),
            Act::SendDone if message().mode == SendMode::Synchronous => {
                progress.lacks(message().dst, message().receive.get()?)
            }
            Act::Leave => {
                let (own, meeting) = script.part(event);
                let lacks = |part: &Part| {
                    progress.lacks(part.rank, part.call).filter(|_| gives(part, meeting))
                };
                match self.sources(event) {
                    Sources::Parts(parts) => {
                        parts.iter().find_map(|&it| lacks(&script.meetings.parts[it as usize]))
                    }
                    Sources::Leading(count) => {
                        let joined = &mut self.joined[own.meeting as usize];
                        script
                            .meetings
                            .parts_of(meeting)
                            .get(*joined as usize..count)?
                            .iter()
                            .find_map(|part| {
                                lacks(part).or_else(|| {
                                    *joined += 1;
                                    None
                                })
                            })
                    }
                }
            }
            _ => None,
        }
    }

    fn pass(&mut self, rank: Rank, event: Event) {
        let (index, script) = (event.index(), self.script);
        let learnt = match event.act() {
            Act::Send => {
                let clock = self.stamped(rank, event.tick());
                self.meaning.observe(rank, event, &clock);
                if script.messages[index].arrival.get().is_some() {
                    self.sent[index] = clock;
                }
                return;
            }
            Act::Receive => {
                let message = &script.messages[index];
                if message.mode == SendMode::Synchronous {
                    // A blocking receive does nothing else between its match and its return.
                    let blocking =
                        message.receive.get().filter(|&call| message.arrival.get() == Some(call));
                    let tick =
                        blocking.map_or(event.tick(), |call| script.calls.of_rank(rank).exit(call));
                    self.replies.insert(index, self.stamped(rank, tick));
                }
                return;
            }
            Act::Join => {
                let (own, meeting) = script.part(event);
                let clock = gives(own, meeting).then(|| self.stamped(rank, event.tick()));
                return self.visit(event, |it| {
                    let own = &mut it.clocks[index - meeting.parts.start as usize];
                    *own = own.take().or(clock);
                });
            }
            Act::Arrival if self.kept.contains(&index) => self.sent[index].clone(),
            Act::Arrival => std::mem::take(&mut self.sent[index]),
            Act::SendDone => self.replies.remove(&index).unwrap_or_default(),
            Act::Leave => {
                let sources = self.sources(event);
                self.visit(event, |it| it.gather(&sources, script.part(event).1.parts.start))
            }
        };
        self.clocks[rank.index()].merge(&learnt);
        for &forerunner in self.forerunners(event) {
            self.clocks[rank.index()].merge(&self.sent[forerunner]);
        }
        self.meaning.observe(rank, event, &self.clocks[rank.index()]);
    }

    /// The run went on, so some order was taken for granted that did not hold.
    fn break_cycle(&mut self, cycle: &[Stuck], _: &Progress) -> usize {
        let is_assumed = |it: &Stuck| match it.event.act() {
            Act::Leave => !self.script.part(it.event).1.is_exact,
            _ => !self.script.messages[it.event.index()].is_certain,
        };
        cycle.iter().position(is_assumed).unwrap_or(0)
    }
}
