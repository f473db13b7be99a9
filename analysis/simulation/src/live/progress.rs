//! Without progress outside MPI, a large message starts once both of its ranks have waited or polled.

use rustc_hash::FxHashMap;

use super::conductor::Conductor;
use crate::engine::Key;

#[derive(Default)]
pub struct Held {
    /// By the message's number: when one of its ends was taken up.
    messages: FxHashMap<u64, Option<f64>>,
}

/// What a rank has begun since it last waited or polled.
#[derive(Default)]
pub struct Begun {
    pub messages: Vec<Key>,
    /// Requests that have no message yet.
    pub receives: Vec<u64>,
}

impl Conductor<'_> {
    pub(super) fn hold(&mut self, key: Key) {
        self.held.messages.insert(key.number, None);
        self.ranks[key.src as usize].begun.messages.push(key);
    }

    pub(super) fn is_held(&self, key: Key) -> bool {
        self.held.messages.contains_key(&key.number)
    }

    /// The rank waits or polls.
    pub(super) fn take_up(&mut self, rank: usize) {
        let (state, now_s) = (&mut self.ranks[rank], self.engine.now_s(rank));
        for id in state.begun.receives.drain(..) {
            state.requests.entry(id).and_modify(|request| request.taken_up_s = Some(now_s));
        }
        std::mem::take(&mut state.begun.messages)
            .into_iter()
            .for_each(|key| self.release(key, now_s));
    }

    /// For one end.
    pub(super) fn release(&mut self, key: Key, at_s: f64) {
        if let Some(other_s) = self.held.messages.insert(key.number, Some(at_s)).flatten() {
            self.held.messages.remove(&key.number);
            self.engine.post(key, at_s.max(other_s));
            self.woken.0.push_back(key.dst as usize);
        }
    }
}
