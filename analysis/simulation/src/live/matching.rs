//! One rank's unmatched messages and receives on one communicator. MPI's rules settle a receive
//! that names its source; a wildcard needs a decision.

use std::collections::{BTreeMap, VecDeque};

use rankscope_rawlog::event::ANY;

use crate::engine::Key;

#[derive(Clone, Copy)]
pub struct Message {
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
    fn fits(&self, message: &Message) -> bool {
        [ANY, message.source].contains(&self.source) && [ANY, message.tag].contains(&self.tag)
    }
}

#[derive(Default)]
pub struct Unmatched {
    receives: VecDeque<Receive>,
    /// By source; none is empty.
    messages: BTreeMap<i32, VecDeque<Message>>,
}

impl Unmatched {
    pub fn deliver(&mut self, mut message: Message) {
        let queue = self.messages.entry(message.source).or_default();
        message.arrival_s = queue.back().map_or(0.0, |last| last.arrival_s).max(message.arrival_s);
        queue.push_back(message);
    }

    pub fn post(&mut self, receive: Receive) {
        self.receives.push_back(receive);
    }

    pub fn withdraw(&mut self, request: u64) {
        self.receives.retain(|receive| receive.request != request);
    }

    pub fn is_empty(&self) -> bool {
        self.receives.is_empty() && self.messages.is_empty()
    }

    pub fn has_receives(&self) -> bool {
        !self.receives.is_empty()
    }

    pub fn sources(&self) -> Vec<i32> {
        self.messages.keys().copied().collect()
    }

    /// The places of the first of these messages that has a receive, and of that receive.
    fn first_pair(&self, messages: &VecDeque<Message>) -> Option<(usize, usize)> {
        self.has_receives().then_some(())?;
        let taker = |message| self.receives.iter().position(|receive| receive.fits(message));
        messages.iter().enumerate().find_map(|(place, message)| Some((place, taker(message)?)))
    }

    /// The next match for this source. A wildcard gets it only if `is_decided`.
    pub fn take_match(&mut self, source: i32, is_decided: bool) -> Option<(Message, Receive)> {
        let (message, receive) = self.first_pair(self.messages.get(&source)?)?;
        (is_decided || self.receives[receive].source != ANY).then_some(())?;
        self.remove(source, message).zip(self.receives.remove(receive))
    }

    fn remove(&mut self, source: i32, place: usize) -> Option<Message> {
        let queue = self.messages.get_mut(&source)?;
        let message = queue.remove(place);
        if queue.is_empty() {
            self.messages.remove(&source);
        }
        message
    }

    /// The earliest message that waits for a wildcard's decision.
    pub fn first_undecided(&self) -> Option<Message> {
        self.has_receives().then_some(())?;
        earliest(self.messages.values().filter_map(|all| Some(&all[self.first_pair(all)?.0])))
    }

    /// What a probe finds first.
    pub fn find(&self, probe: &Receive) -> Option<Message> {
        let sources = if probe.source == ANY { 0..=i32::MAX } else { probe.source..=probe.source };
        let queues = self.messages.range(sources).map(|(_, all)| all);
        earliest(queues.filter_map(|all| all.iter().find(|message| probe.fits(message))))
    }

    pub fn take(&mut self, message: &Message) -> Option<Message> {
        let own = self.messages.get(&message.source)?;
        self.remove(message.source, own.iter().position(|other| other.key == message.key)?)
    }

    pub fn arrivals_after(&self, now_s: f64) -> impl Iterator<Item = f64> {
        let next = move |all: &VecDeque<Message>| {
            Some(all.get(all.partition_point(|message| message.arrival_s <= now_s))?.arrival_s)
        };
        self.messages.values().filter_map(next)
    }
}

fn earliest<'a>(messages: impl Iterator<Item = &'a Message>) -> Option<Message> {
    messages.min_by(|a, b| a.arrival_s.total_cmp(&b.arrival_s)).copied()
}
