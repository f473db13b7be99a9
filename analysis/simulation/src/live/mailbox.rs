//! One rank's unmatched messages and receives on one communicator. MPI's rules settle a receive
//! that names its source; a wildcard needs a decision.

use std::collections::{BTreeMap, VecDeque};

use rankscope_rawlog::event::ANY;

use crate::engine::Key;

#[derive(Clone, Copy)]
pub struct Letter {
    pub key: Key,
    pub source: i32,
    pub tag: i32,
    pub arrival_s: f64,
}

#[derive(Clone, Copy)]
pub struct Receive {
    pub request: u64,
    pub source: i32,
    pub tag: i32,
    pub posted_s: f64,
    pub is_held: bool,
}

impl Receive {
    fn fits(&self, letter: &Letter) -> bool {
        [ANY, letter.source].contains(&self.source) && [ANY, letter.tag].contains(&self.tag)
    }
}

#[derive(Default)]
pub struct Mailbox {
    receives: VecDeque<Receive>,
    /// By source; none is empty.
    letters: BTreeMap<i32, VecDeque<Letter>>,
}

impl Mailbox {
    pub fn deliver(&mut self, mut letter: Letter) {
        let queue = self.letters.entry(letter.source).or_default();
        letter.arrival_s = queue.back().map_or(0.0, |it| it.arrival_s).max(letter.arrival_s);
        queue.push_back(letter);
    }

    pub fn post(&mut self, receive: Receive) {
        self.receives.push_back(receive);
    }

    pub fn withdraw(&mut self, request: u64) {
        self.receives.retain(|it| it.request != request);
    }

    pub fn is_empty(&self) -> bool {
        self.receives.is_empty() && self.letters.is_empty()
    }

    pub fn has_receives(&self) -> bool {
        !self.receives.is_empty()
    }

    pub fn sources(&self) -> Vec<i32> {
        self.letters.keys().copied().collect()
    }

    /// The places of the first of these letters that has a receive, and of that receive.
    fn first_pair(&self, letters: &VecDeque<Letter>) -> Option<(usize, usize)> {
        self.has_receives().then_some(())?;
        let taker = |letter| self.receives.iter().position(|it| it.fits(letter));
        letters.iter().enumerate().find_map(|(place, letter)| Some((place, taker(letter)?)))
    }

    /// The next match for this source. A wildcard gets it only if `is_decided`.
    pub fn take_match(&mut self, source: i32, is_decided: bool) -> Option<(Letter, Receive)> {
        let (letter, receive) = self.first_pair(self.letters.get(&source)?)?;
        (is_decided || self.receives[receive].source != ANY).then_some(())?;
        self.remove(source, letter).zip(self.receives.remove(receive))
    }

    fn remove(&mut self, source: i32, place: usize) -> Option<Letter> {
        let queue = self.letters.get_mut(&source)?;
        let letter = queue.remove(place);
        if queue.is_empty() {
            self.letters.remove(&source);
        }
        letter
    }

    /// The earliest letter that waits for a wildcard's decision.
    pub fn first_undecided(&self) -> Option<Letter> {
        self.has_receives().then_some(())?;
        earliest(self.letters.values().filter_map(|it| Some(&it[self.first_pair(it)?.0])))
    }

    /// What a probe finds first.
    pub fn find(&self, probe: &Receive) -> Option<Letter> {
        let sources = if probe.source == ANY { 0..=i32::MAX } else { probe.source..=probe.source };
        earliest(
            self.letters.range(sources).filter_map(|(_, all)| all.iter().find(|it| probe.fits(it))),
        )
    }

    pub fn take(&mut self, letter: &Letter) {
        let own = self.letters.get(&letter.source);
        if let Some(place) = own.and_then(|all| all.iter().position(|it| it.key == letter.key)) {
            self.remove(letter.source, place);
        }
    }

    pub fn arrivals_after(&self, now_s: f64) -> impl Iterator<Item = f64> {
        let next = move |all: &VecDeque<Letter>| {
            Some(all.get(all.partition_point(|it| it.arrival_s <= now_s))?.arrival_s)
        };
        self.letters.values().filter_map(next)
    }
}

fn earliest<'a>(letters: impl Iterator<Item = &'a Letter>) -> Option<Letter> {
    letters.min_by(|a, b| a.arrival_s.total_cmp(&b.arrival_s)).copied()
}
