//! Decides wildcards, polls and choices among requests, the earliest first. One is safe when no
//! running rank's clock is behind it, since only such a rank could send something earlier.

use rankscope_job::conductor::{Act, POLL_S, Want};
use rankscope_rawlog::event::ANY;

use super::conductor::{Conductor, Request};
use super::mailbox::{Letter, Receive};
use crate::engine::Op;

enum Outcome {
    /// A wildcard on this communicator takes the letter.
    Match(u64, Letter),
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
            let running = (0..self.players.len()).filter(|&rank| {
                let player = &self.players[rank];
                player.acts.is_empty() && !player.is_stalled && !self.engine.is_waiting(rank)
            });
            let horizon_s =
                least(running.map(|rank| self.engine.now_s(rank))).unwrap_or(f64::INFINITY);
            let safe = (0..self.players.len()).filter_map(|rank| self.next_decision(rank));
            let next = safe
                .filter(|it| it.is_certain || it.at_s <= horizon_s)
                .min_by(|a, b| a.at_s.total_cmp(&b.at_s));
            if self
                .engine
                .end_next_transfer(next.as_ref().map_or(horizon_s, |it| it.at_s.min(horizon_s)))
            {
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
        let player = &self.players[rank];
        let mailboxes = player.mailboxes.iter().filter(|_| !player.is_cancelling);
        let matches = mailboxes.filter_map(|(&comm, it)| {
            let letter = it.first_undecided()?;
            Some(Decision {
                at_s: letter.arrival_s,
                rank,
                outcome: Outcome::Match(comm, letter),
                is_certain: false,
            })
        });
        let question = player.acts.front().filter(|_| !self.engine.is_waiting(rank));
        matches
            .chain(question.and_then(|it| self.consider(rank, it)))
            .min_by(|a, b| a.at_s.total_cmp(&b.at_s))
    }

    fn ready_s(&self, request: &Request) -> Option<f64> {
        self.is_known(request).then_some(())?;
        request.ends.iter().try_fold(0.0, |last_s, it| Some(self.engine.ready_s(it)?.max(last_s)))
    }

    /// One that is no longer known was cancelled.
    fn each_ready_s(&self, rank: usize, requests: &[u64]) -> impl Iterator<Item = Option<f64>> {
        let own = &self.players[rank].requests;
        requests.iter().map(move |it| own.get(it).map_or(Some(0.0), |it| self.ready_s(it)))
    }

    fn consider(&self, rank: usize, question: &Act) -> Option<Decision> {
        let (player, now_s) = (&self.players[rank], self.engine.now_s(rank));
        let (ready_s, patience_s, is_certain) = match *question {
            Act::Choose { ref requests, want, patience_s, .. } => {
                let mut each_s = self.each_ready_s(rank, requests);
                let ready_s = match want {
                    Want::All => each_s.try_fold(0.0, |last_s, it| Some(it?.max(last_s))),
                    Want::One | Want::Several => least(each_s.flatten()),
                };
                (ready_s, patience_s, want == Want::All || requests.len() == 1)
            }
            Act::Probe { comm, source, tag, patience_s, .. } => {
                let mailbox = player.mailboxes.get(&comm);
                let letter = mailbox.and_then(|it| it.find(&probe(source, tag, 0, now_s)));
                (
                    letter.map(|it| it.arrival_s),
                    patience_s,
                    source != ANY && mailbox.is_some_and(|it| !it.has_receives()),
                )
            }
            Act::Cancel { .. } => (Some(now_s), 0.0, false),
            _ => return None,
        };
        // A rank that spins may look at other things in turn, so any news ends its patience.
        let mut end_s = now_s + patience_s;
        if patience_s.is_finite() && patience_s > POLL_S {
            let arrivals = player.mailboxes.values().flat_map(|it| it.arrivals_after(now_s));
            let completions =
                player.requests.values().filter_map(|it| self.ready_s(it)).filter(|&it| it > now_s);
            end_s = least(arrivals.chain(completions))
                .map_or(end_s, |it| it.clamp(now_s + POLL_S, end_s));
        }
        match ready_s.filter(|&it| it <= end_s) {
            Some(ready_s) => {
                Some(Decision { at_s: ready_s.max(now_s), rank, outcome: Outcome::Yes, is_certain })
            }
            None => end_s.is_finite().then_some(Decision {
                at_s: end_s,
                rank,
                outcome: Outcome::No,
                is_certain: false,
            }),
        }
    }

    fn carry_out(&mut self, Decision { at_s, rank, outcome, is_certain }: Decision) {
        let player = &mut self.players[rank];
        player.decided_s = player.decided_s.max(if is_certain { 0.0 } else { at_s });
        if let Outcome::Match(comm, letter) = outcome {
            let pair =
                player.mailboxes.get_mut(&comm).and_then(|it| it.take_match(letter.source, true));
            pair.into_iter().for_each(|(letter, receive)| self.unite(letter, receive));
            return self.settle(rank, comm, ANY);
        }
        player.stretched_s = match outcome {
            Outcome::No => player.stretched_s + at_s - self.engine.now_s(rank) - POLL_S,
            _ => 0.0,
        };
        let question = player.acts.front_mut().map(|it| std::mem::replace(it, Act::Clock {}));
        self.perform(rank, [Op::Busy(at_s - self.engine.now_s(rank))]);
        if let (Outcome::Yes, Some(question)) = (outcome, question) {
            self.players[rank].found = self.grant(rank, question, at_s).unwrap_or_default();
        }
    }

    /// Returns what the question found.
    fn grant(&mut self, rank: usize, question: Act, at_s: f64) -> Option<Vec<i32>> {
        match question {
            Act::Choose { requests, want, completes, .. } => {
                let times = (0..).zip(self.each_ready_s(rank, &requests));
                let ready =
                    times.filter_map(|(place, it)| Some((place, it.filter(|&it| it <= at_s)?)));
                let places: Vec<i32> = match want {
                    Want::One => vec![ready.min_by(|a, b| a.1.total_cmp(&b.1))?.0],
                    Want::Several | Want::All => ready.map(|it| it.0).collect(),
                };
                if completes {
                    let requests = places.iter().map(|&it| requests[it as usize]).collect();
                    self.players[rank].acts.push_front(Act::Wait { requests });
                }
                Some(places)
            }
            Act::Probe { comm, source, tag, taker, .. } => {
                let (player, probe) = (&mut self.players[rank], probe(source, tag, taker, at_s));
                let mailbox = player.mailboxes.get_mut(&comm)?;
                let letter = mailbox.find(&probe)?;
                if taker != 0 {
                    mailbox.take(&letter);
                    player.requests.insert(taker, Request::default());
                    self.unite(letter, probe);
                }
                Some(vec![letter.source, letter.tag])
            }
            // A send counts as matched, and so is never cancelled.
            Act::Cancel { request } => {
                let player = &mut self.players[rank];
                player.is_cancelling = true;
                (!player.requests.get(&request)?.is_unmatched).then(|| vec![0])
            }
            _ => None,
        }
    }

    /// A rank that has really left its call cannot be deadlocked. False if none can go on.
    fn break_deadlock(&mut self) -> bool {
        if self.engine.buffer_sends() {
            return true;
        }
        let has_left = |&rank: &usize| {
            self.players[rank].acts.iter().any(|it| matches!(it, Act::Leave { .. }))
        };
        let stuck = (0..self.players.len()).filter(has_left);
        let Some(rank) =
            stuck.min_by(|&a, &b| self.engine.now_s(a).total_cmp(&self.engine.now_s(b)))
        else {
            return false;
        };
        if self.engine.is_waiting(rank) {
            self.engine.abandon_wait(rank);
        } else {
            self.players[rank].acts.pop_front();
            self.engine.played.abandoned += 1;
            self.woken.0.push_back(rank);
        }
        true
    }
}
