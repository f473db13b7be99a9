//! Plays each rank's acts on the engine, as far as they need no decision.

use std::collections::{BTreeMap, VecDeque};

use rankscope_calls::Mode;
use rankscope_job::conductor::{Act, Reply};
use rankscope_rawlog::event::ANY;
use rankscope_text::format::count;
use rustc_hash::FxHashMap;

use super::mailbox::{Letter, Mailbox, Receive};
use super::operations::Operations;
use super::{Simulated, Timetable};
use crate::engine::{Engine, Key, Op, Program, Protocol};
use crate::{Machine, Prediction};

const LONG_SPIN_S: f64 = 1e-3;

#[derive(Default)]
pub struct Request {
    /// What completing it takes.
    pub ends: Vec<Op>,
    pub is_unmatched: bool,
    pub operation: Option<u64>,
}

#[derive(Default)]
pub struct Player {
    /// The first may be a wait that cannot begin yet, or an open question.
    pub acts: VecDeque<Act>,
    pub requests: FxHashMap<u64, Request>,
    /// By communicator.
    pub mailboxes: BTreeMap<u64, Mailbox>,
    /// The answer to the [`Act::Clock`] that stands in for a question that has been decided.
    pub found: Vec<i32>,
    /// The time of the latest decision.
    pub decided_s: f64,
    /// What the polls of the present spin have taken beyond their own cost.
    pub stretched_s: f64,
    pub is_stalled: bool,
    /// Nothing is matched until MPI has said whether a receive could be cancelled.
    pub is_cancelling: bool,
    replies: Vec<Reply>,
    /// Only then does the rank read replies, and writing to it cannot block for long.
    is_asking: bool,
    timetable: Timetable,
}

/// The ranks that may be able to go on.
#[derive(Default)]
pub struct Woken(pub VecDeque<usize>);

impl Program for Woken {
    fn starts_s(&self) -> Vec<f64> {
        Vec::new()
    }

    fn next(&mut self, actor: usize, _: f64, _: &mut Vec<Op>) {
        self.0.push_back(actor);
    }
}

pub struct Conductor<'a> {
    machine: &'a Machine,
    nodes: &'a [u32],
    pub(super) engine: Engine<'a>,
    pub(super) players: Vec<Player>,
    pub(super) operations: Operations,
    pub(super) woken: Woken,
    /// Numbers messages and forks.
    count: u64,
    /// Messages that turned up after a later decision.
    late: u64,
    untimed: u64,
    /// Long spins that ended with nothing found.
    given_up: u64,
}

impl<'a> Conductor<'a> {
    pub fn new(machine: &'a Machine, nodes: &'a [u32]) -> Self {
        let (operations, woken, count, late, untimed, given_up) = Default::default();
        let engine = Engine::new(machine, nodes, &vec![0.0; nodes.len()]);
        let players = nodes.iter().map(|_| Player::default()).collect();
        Self { machine, nodes, engine, players, operations, woken, count, late, untimed, given_up }
    }

    pub fn hear(&mut self, rank: usize, acts: Vec<Act>) {
        let player = &mut self.players[rank];
        player.is_asking |= acts.iter().any(Act::is_question);
        player.acts.extend(acts);
        self.woken.0.push_back(rank);
    }

    pub fn take_replies(&mut self, rank: usize) -> Vec<Reply> {
        let player = &mut self.players[rank];
        if !player.is_asking {
            return Vec::new();
        }
        let answer = player.replies.iter().position(|it| matches!(it, Reply::Answer { .. }));
        player.is_asking = answer.is_none();
        player.replies.drain(..answer.map_or(player.replies.len(), |it| it + 1)).collect()
    }

    /// All ranks wait in `MPI_Finalize`.
    pub fn has_finished(&self) -> bool {
        let is_there = |(rank, it): (usize, &Player)| {
            it.acts.front() == Some(&Act::Finish {}) && !self.engine.is_waiting(rank)
        };
        self.players.iter().enumerate().all(is_there)
    }

    pub fn answer(&mut self, rank: usize) {
        let (player, now_s) = (&mut self.players[rank], self.engine.now_s(rank));
        player.replies.push(Reply::Answer { now_s, found: std::mem::take(&mut player.found) });
    }

    pub fn into_result(self, first_ns: u64) -> Simulated {
        let end_s = (0..self.nodes.len()).map(|rank| self.engine.now_s(rank)).fold(0.0, f64::max);
        let mut prediction = Prediction::new((end_s, self.engine.played), self.machine, self.nodes);
        let notes = [
            (
                self.late,
                "messages were sent too late, in real time, for a wildcard or poll that might have seen them.",
            ),
            (
                self.given_up,
                "long spins ended with nothing found; if they counted polls, they took far too long.",
            ),
            (self.untimed, "one-sided, file and other calls are not simulated, and took no time."),
        ];
        let notes = notes.into_iter().filter(|it| it.0 > 0);
        prediction.notes.extend(notes.map(|(number, text)| format!("{} {text}", count(number))));
        let timetables = self.players.into_iter().map(|it| it.timetable).collect();
        Simulated { prediction, nodes: self.nodes.to_vec(), timetables, first_ns }
    }

    /// Until every rank has run out of acts, waits, or has asked something.
    pub(super) fn play_acts(&mut self) {
        self.engine.run_all(&mut self.woken);
        while let Some(rank) = self.woken.0.pop_front() {
            while !self.engine.is_waiting(rank)
                && let Some(act) = self.players[rank].acts.pop_front()
            {
                if let Some(blocked) = self.play(rank, act) {
                    self.players[rank].acts.push_front(blocked);
                    break;
                }
            }
            self.engine.run_all(&mut self.woken);
        }
    }

    pub(super) fn perform(&mut self, rank: usize, ops: impl IntoIterator<Item = Op>) {
        self.engine.resume(rank, ops);
        self.engine.run_all(&mut self.woken);
    }

    /// Gives back what cannot be played yet.
    fn play(&mut self, rank: usize, act: Act) -> Option<Act> {
        let (player, now_s) = (&mut self.players[rank], self.engine.now_s(rank));
        player.is_stalled = act == Act::Stalled {};
        if matches!(
            act,
            Act::Send { .. } | Act::Post { .. } | Act::Collective { .. } | Act::Finish {}
        ) {
            self.given_up += u64::from(std::mem::take(&mut player.stretched_s) > LONG_SPIN_S);
        }
        match act {
            Act::Work { cpu_ns, slept_ns } => self.perform(
                rank,
                [Op::Busy((cpu_ns as f64 / self.machine.cpu_speed + slept_ns as f64) / 1e9)],
            ),
            Act::Enter { real_ns } => player.timetable.enter(real_ns, now_s),
            Act::Leave { real_ns } => player.timetable.leave(real_ns, now_s),
            Act::Send { request, comm, dst, source, tag, bytes, mode } => {
                self.count += 1;
                let key = Key { src: rank as u32, dst, number: self.count };
                player.requests.entry(request).or_default().ends.push(Op::EndSend(key));
                self.perform(rank, [Op::Send(key, bytes, protocol(mode))]);
                self.deliver(
                    comm,
                    Letter { key, source, tag, arrival_s: self.engine.announced_s(key) },
                );
            }
            Act::Post { request, comm, source, tag, is_held } => {
                player.requests.entry(request).or_default().is_unmatched = true;
                player.mailboxes.entry(comm).or_default().post(Receive {
                    request,
                    source,
                    tag,
                    posted_s: now_s,
                    is_held,
                });
                self.settle(rank, comm, source);
            }
            Act::Members { comm, ranks } => self.operations.add_members(comm, ranks),
            Act::Collective { .. } | Act::Meet { .. } => {
                let part = self.operations.join(rank, &act, self.machine)?;
                self.count += 1;
                let request = Request {
                    ends: vec![Op::Join(self.count)],
                    is_unmatched: false,
                    operation: Some(part.operation),
                };
                player.requests.insert(part.request, request);
                self.woken.0.extend(part.released);
                self.perform(rank, [Op::Fork(self.count, part.ops.into())]);
            }
            Act::Wait { requests } => return self.wait(rank, requests),
            Act::Free { request } => _ = player.requests.remove(&request),
            Act::Cancelled { request, succeeded } => {
                player.is_cancelling = false;
                if succeeded {
                    player.requests.remove(&request);
                    player.mailboxes.values_mut().for_each(|it| it.withdraw(request));
                }
                for comm in Vec::from_iter(player.mailboxes.keys().copied()) {
                    self.settle(rank, comm, ANY);
                }
            }
            Act::Untimed {} => self.untimed += 1,
            Act::Clock {} => self.answer(rank),
            Act::Hello { .. } | Act::GiveUp { .. } | Act::Stalled {} => {}
            Act::Choose { .. } | Act::Probe { .. } | Act::Cancel { .. } | Act::Finish {} => {
                return Some(act);
            }
        }
        None
    }

    /// Whether the engine knows all that completing it takes.
    pub(super) fn is_known(&self, request: &Request) -> bool {
        !request.is_unmatched && request.operation.is_none_or(|it| self.operations.has_all(it))
    }

    /// Takes the requests in the order in which they complete, as a library would.
    fn wait(&mut self, rank: usize, mut requests: Vec<u64>) -> Option<Act> {
        let own = &self.players[rank].requests;
        // The one that was in the way goes first, so that a long list is rarely walked.
        if let Some(place) =
            requests.iter().rposition(|it| own.get(it).is_some_and(|it| !self.is_known(it)))
        {
            let last = requests.len() - 1;
            requests.swap(place, last);
            return Some(Act::Wait { requests });
        }
        let own = &mut self.players[rank].requests;
        let mut ends =
            Vec::from_iter(requests.iter().filter_map(|it| own.remove(it)).flat_map(|it| it.ends));
        ends.sort_by_cached_key(|it| self.engine.ready_s(it).map_or(u64::MAX, f64::to_bits));
        self.perform(rank, ends);
        None
    }

    fn deliver(&mut self, comm: u64, letter: Letter) {
        let rank = letter.key.dst as usize;
        self.late += u64::from(letter.arrival_s < self.players[rank].decided_s);
        self.players[rank].mailboxes.entry(comm).or_default().deliver(letter);
        self.settle(rank, comm, letter.source);
    }

    /// Makes the matches for one source, or for `ANY`, that need no decision.
    pub(super) fn settle(&mut self, rank: usize, comm: u64, source: i32) {
        let player = &mut self.players[rank];
        let Some(mailbox) = player.mailboxes.get_mut(&comm).filter(|_| !player.is_cancelling)
        else {
            return;
        };
        let mut matches = Vec::new();
        for source in if source == ANY { mailbox.sources() } else { vec![source] } {
            matches.extend(std::iter::from_fn(|| mailbox.take_match(source, false)));
        }
        if mailbox.is_empty() {
            player.mailboxes.remove(&comm);
        }
        matches.into_iter().for_each(|(letter, receive)| self.unite(letter, receive));
    }

    pub(super) fn unite(&mut self, Letter { key, source, tag, .. }: Letter, receive: Receive) {
        let player = &mut self.players[key.dst as usize];
        if let Some(request) = player.requests.get_mut(&receive.request) {
            request.is_unmatched = false;
            request.ends.push(Op::EndReceive(key));
        }
        player.replies.extend(receive.is_held.then_some(Reply::Matched {
            request: receive.request,
            source,
            tag,
        }));
        self.engine.post(key, receive.posted_s);
        self.woken.0.push_back(key.dst as usize);
    }
}

fn protocol(mode: Mode) -> Protocol {
    match mode {
        Mode::Synchronous => Protocol::Rendezvous,
        Mode::Buffered | Mode::Ready => Protocol::Eager,
        Mode::Standard | Mode::Partitioned => Protocol::BySize,
    }
}
