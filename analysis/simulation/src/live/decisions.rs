//! Decides wildcards, polls and choices among requests, the earliest first. One is safe when no
//! running rank's clock is behind it, since only such a rank could send something earlier.

use rankscope_job::conductor::{Act, POLL_S, Want};
use rankscope_rawlog::event::ANY;

use super::conductor::{Conductor, Request};
use super::matching::Receive;
use crate::engine::Op;

enum Outcome {
    /// A wildcard on this communicator takes the next message of this source.
    Match(u64, i32),
    /// The rank's question succeeds.
    Yes,
    No,
}

struct Decision {
    at_s: f64,
    rank: usize,
    outcome: Outcome,
    /// Nothing that a rank does later could change it.
    is_certain: bool,
}

fn earliest(decisions: impl Iterator<Item = Decision>) -> Option<Decision> {
    decisions.min_by(|a, b| a.at_s.total_cmp(&b.at_s))
}

/// `None` unless all are known.
fn latest(mut times_s: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    times_s.try_fold(0.0, |last_s, time_s| Some(time_s?.max(last_s)))
}

fn least(times_s: impl Iterator<Item = f64>) -> Option<f64> {
    times_s.min_by(f64::total_cmp)
}

fn probe(source: i32, tag: i32, taker: u64, now_s: f64) -> Receive {
    Receive { request: taker, source, tag, posted_s: now_s, is_held: false }
}

impl Conductor<'_> {
    /// Goes as far as what the ranks have said allows.
    pub fn advance(&mut self) {
        loop {
            self.play_acts();
            let running = (0..self.ranks.len()).filter(|&rank| {
                let state = &self.ranks[rank];
                state.acts.is_empty() && !state.is_stalled && !self.engine.is_waiting(rank)
            });
            let horizon_s =
                least(running.map(|rank| self.engine.now_s(rank))).unwrap_or(f64::INFINITY);
            let safe = (0..self.ranks.len()).filter_map(|rank| self.next_decision(rank));
            let next = earliest(safe.filter(|next| next.is_certain || next.at_s <= horizon_s));
            let until_s = next.as_ref().map_or(horizon_s, |next| next.at_s.min(horizon_s));
            if self.engine.end_next_transfer(until_s) {
                continue;
            }
            match next {
                Some(decision) => self.carry_out(decision),
                None if horizon_s.is_infinite() && self.break_deadlock() => {}
                None => return,
            }
        }
    }

    /// At the same time, a wildcard goes before the question.
    fn next_decision(&self, rank: usize) -> Option<Decision> {
        let state = &self.ranks[rank];
        let unmatched = state.unmatched.iter().filter(|_| !state.is_cancelling);
        let matches = unmatched.filter_map(|(&comm, queues)| {
            let message = queues.first_undecided()?;
            let outcome = Outcome::Match(comm, message.source);
            Some(Decision { at_s: message.arrival_s, rank, outcome, is_certain: false })
        });
        let question = state.acts.front().filter(|_| !self.engine.is_waiting(rank));
        earliest(matches.chain(question.and_then(|question| self.consider(rank, question))))
    }

    fn ready_s(&self, request: &Request) -> Option<f64> {
        self.is_known(request).then_some(())?;
        latest(request.ends.iter().map(|end| self.engine.ready_s(end)))
    }

    /// One that is no longer known was cancelled.
    fn each_ready_s(&self, rank: usize, requests: &[u64]) -> impl Iterator<Item = Option<f64>> {
        let own = &self.ranks[rank].requests;
        requests.iter().map(move |id| own.get(id).map_or(Some(0.0), |known| self.ready_s(known)))
    }

    fn consider(&self, rank: usize, question: &Act) -> Option<Decision> {
        let state = &self.ranks[rank];
        let now_s = self.engine.now_s(rank);
        let (ready_s, patience_s, is_certain) = match *question {
            Act::Choose { ref requests, want, patience_s, .. } => {
                let each_s = self.each_ready_s(rank, requests);
                let ready_s = match want {
                    Want::All => latest(each_s),
                    Want::One | Want::Several => least(each_s.flatten()),
                };
                (ready_s, patience_s, want == Want::All || requests.len() == 1)
            }
            Act::Probe { comm, source, tag, patience_s, .. } => {
                let queues = state.unmatched.get(&comm);
                let found = queues.and_then(|queues| queues.find(&probe(source, tag, 0, now_s)));
                let is_certain = source != ANY && queues.is_some_and(|own| !own.has_receives());
                (found.map(|message| message.arrival_s), patience_s, is_certain)
            }
            Act::Cancel { .. } => (Some(now_s), 0.0, false),
            _ => return None,
        };
        // A rank that spins may look at other things in turn, so any news ends its patience.
        let mut end_s = now_s + patience_s;
        if patience_s.is_finite() && patience_s > POLL_S {
            let arrivals = state.unmatched.values().flat_map(|own| own.arrivals_after(now_s));
            let completions = state.requests.values().filter_map(|request| self.ready_s(request));
            let news_s = least(arrivals.chain(completions.filter(|&ready_s| ready_s > now_s)));
            end_s = news_s.map_or(end_s, |news_s| news_s.clamp(now_s + POLL_S, end_s));
        }
        let (at_s, outcome, is_certain) = match ready_s {
            Some(ready_s) if ready_s <= end_s => (ready_s.max(now_s), Outcome::Yes, is_certain),
            _ if end_s.is_finite() => (end_s, Outcome::No, false),
            _ => return None,
        };
        Some(Decision { at_s, rank, outcome, is_certain })
    }

    fn carry_out(&mut self, Decision { at_s, rank, outcome, is_certain }: Decision) {
        let state = &mut self.ranks[rank];
        state.decided_s = state.decided_s.max(if is_certain { 0.0 } else { at_s });
        if let Outcome::Match(comm, source) = outcome {
            let pair = state.unmatched.get_mut(&comm).and_then(|own| own.take_match(source, true));
            pair.into_iter().for_each(|(message, receive)| self.pair(message, receive));
            return self.settle(rank, comm, ANY);
        }
        state.stretched_s = match outcome {
            Outcome::No => state.stretched_s + at_s - self.engine.now_s(rank) - POLL_S,
            _ => 0.0,
        };
        let question = state.acts.front_mut().map(|act| std::mem::replace(act, Act::Clock {}));
        self.perform(rank, [Op::Busy(at_s - self.engine.now_s(rank))]);
        if let (Outcome::Yes, Some(question)) = (outcome, question) {
            self.ranks[rank].found = self.grant(rank, question, at_s).unwrap_or_default();
        }
    }

    /// Returns what the question found.
    fn grant(&mut self, rank: usize, question: Act, at_s: f64) -> Option<Vec<i32>> {
        match question {
            Act::Choose { requests, want, completes, .. } => {
                let times = (0..).zip(self.each_ready_s(rank, &requests));
                let known = times.filter_map(|(place, ready_s)| Some((place, ready_s?)));
                let ready = known.filter(|&(_, ready_s)| ready_s <= at_s);
                let places: Vec<i32> = match want {
                    Want::One => vec![ready.min_by(|a, b| a.1.total_cmp(&b.1))?.0],
                    Want::Several | Want::All => ready.map(|(place, _)| place).collect(),
                };
                if completes {
                    let requests = places.iter().map(|&place| requests[place as usize]).collect();
                    self.ranks[rank].acts.push_front(Act::Wait { requests });
                }
                Some(places)
            }
            Act::Probe { comm, source, tag, taker, .. } => {
                let state = &mut self.ranks[rank];
                let probe = probe(source, tag, taker, at_s);
                let queues = state.unmatched.get_mut(&comm)?;
                let message = queues.find(&probe)?;
                if taker != 0 {
                    queues.take(&message);
                    state.requests.insert(taker, Request::default());
                    self.pair(message, probe);
                }
                Some(vec![message.source, message.tag])
            }
            // A send counts as matched, and so is never cancelled.
            Act::Cancel { request } => {
                let state = &mut self.ranks[rank];
                state.is_cancelling = true;
                (!state.requests.get(&request)?.is_unmatched).then(|| vec![0])
            }
            _ => None,
        }
    }

    /// A rank that has really left its call cannot be deadlocked. False if none can go on.
    fn break_deadlock(&mut self) -> bool {
        if self.engine.buffer_sends() {
            return true;
        }
        let is_leave = |act: &Act| matches!(act, Act::Leave { .. });
        let stuck =
            (0..self.ranks.len()).filter(|&rank| self.ranks[rank].acts.iter().any(is_leave));
        let by_time =
            |&a: &usize, &b: &usize| self.engine.now_s(a).total_cmp(&self.engine.now_s(b));
        let Some(rank) = stuck.min_by(by_time) else { return false };
        if self.engine.is_waiting(rank) {
            self.engine.abandon_wait(rank);
        } else {
            self.ranks[rank].acts.pop_front();
            self.engine.played.abandoned += 1;
            self.woken.0.push_back(rank);
        }
        true
    }
}
