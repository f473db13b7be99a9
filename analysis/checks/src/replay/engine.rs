//! Plays a script under some rules. A rank that must wait hands over to the rank that it waits for,
//! so a cycle shows as a rank that comes up twice.

use rankscope_trace::Rank;

use super::calls::{Number, Tick};
use super::script::{Event, Script};

/// A call that some rank must have entered.
pub type Awaited = (Rank, Number);

#[derive(Clone, Copy)]
pub struct Stuck {
    pub rank: Rank,
    pub event: Event,
    pub awaited: Awaited,
}

pub struct Progress<'a> {
    script: &'a Script,
    /// By rank: the number and the tick of its next event.
    next: Vec<(usize, Tick)>,
}

impl Progress<'_> {
    /// The call, unless it has been entered.
    pub fn lacks(&self, rank: Rank, call: Number) -> Option<Awaited> {
        let entry = self.script.calls.of_rank(rank).entry(call);
        (self.next[rank.index()].1 <= entry).then_some((rank, call))
    }

    fn next_event(&self, rank: Rank) -> Option<Event> {
        self.script.events[rank.index()].get(self.next[rank.index()].0).copied()
    }

    fn step(&mut self, rank: Rank) {
        self.next[rank.index()].0 += 1;
        self.next[rank.index()].1 = self.next_event(rank).map_or(Tick::MAX, Event::tick);
    }
}

pub trait Rules {
    fn awaited(&mut self, event: Event, progress: &Progress) -> Option<Awaited>;

    fn pass(&mut self, _: Rank, _: Event) {}

    /// Each waits for the next, and the last for the first. Returns which one passes all the same.
    fn break_cycle(&mut self, cycle: &[Stuck], progress: &Progress) -> usize;
}

pub fn play(script: &Script, rules: &mut impl Rules) {
    let ranks = script.events.len();
    let mut progress = Progress { script, next: vec![(0, 0); ranks] };
    let (mut chain, mut places) = (Vec::<Stuck>::new(), vec![None; ranks]);
    for first in (0..ranks as u32).map(Rank) {
        let mut rank = first;
        loop {
            let stuck = advance(rank, &mut progress, rules);
            let frees_waiter = |it: &mut Stuck| {
                stuck.is_none() || progress.lacks(it.awaited.0, it.awaited.1).is_none()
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
                chain.drain(place..).for_each(|it| places[it.rank.index()] = None);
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
