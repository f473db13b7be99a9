//! Plays each rank's acts on the engine, as far as they need no decision.

use std::collections::{BTreeMap, VecDeque};

use rankscope_job::conductor::{Act, Reply};
use rankscope_rawlog::event::ANY;
use rankscope_text::format::count;
use rustc_hash::FxHashMap;

use super::collectives::Collectives;
use super::matching::{Message, Receive, Unmatched};
use super::progress::{Begun, Held};
use super::timetable::{Simulated, Timetable};
use crate::engine::{Engine, Key, Op, Program, Protocol};
use crate::{Machine, Prediction};

const LONG_SPIN_S: f64 = 1e-3;
const LATE: &str =
    "messages were sent too late, in real time, for a wildcard or poll that might have seen them.";
const GIVEN_UP: &str =
    "long spins ended with nothing found; if they counted polls, they took far too long.";
const UNTIMED: &str = "one-sided, file and other calls are not simulated, and took no time.";

#[derive(Default)]
pub struct Request {
    /// What completing it takes.
    pub ends: Vec<Op>,
    pub is_unmatched: bool,
    pub operation: Option<u64>,
    /// Of a receive: its rank's first wait or poll after it.
    pub taken_up_s: Option<f64>,
}

#[derive(Default)]
pub struct RankState {
    /// The first may be a wait that cannot begin yet, or an open question.
    pub acts: VecDeque<Act>,
    pub requests: FxHashMap<u64, Request>,
    /// By communicator.
    pub unmatched: BTreeMap<u64, Unmatched>,
    /// The answer to the [`Act::Clock`] that stands in for a question that has been decided.
    pub found: Vec<i32>,
    /// The time of the latest decision.
    pub decided_s: f64,
    /// What the polls of the present spin have taken beyond their own cost.
    pub stretched_s: f64,
    pub is_stalled: bool,
    pub begun: Begun,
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
    pub(super) ranks: Vec<RankState>,
    pub(super) collectives: Collectives,
    pub(super) woken: Woken,
    pub(super) held: Held,
    /// Numbers messages and forks.
    count: u64,
    doubts: Doubts,
}

/// How often the prediction may have gone wrong.
#[derive(Default)]
struct Doubts {
    /// Messages that turned up after a later decision.
    late: u64,
    untimed: u64,
    /// Long spins that ended with nothing found.
    given_up: u64,
}

impl<'a> Conductor<'a> {
    pub fn new(machine: &'a Machine, nodes: &'a [u32]) -> Self {
        let (collectives, woken, held, doubts) = Default::default();
        let engine = Engine::new(machine, nodes, &vec![0.0; nodes.len()]);
        let ranks = nodes.iter().map(|_| RankState::default()).collect();
        Self { machine, nodes, engine, ranks, collectives, woken, held, count: 0, doubts }
    }

    pub fn hear(&mut self, rank: usize, acts: Vec<Act>) {
        let state = &mut self.ranks[rank];
        state.is_asking |= acts.iter().any(Act::is_question);
        state.acts.extend(acts);
        self.woken.0.push_back(rank);
    }

    pub fn take_replies(&mut self, rank: usize) -> Vec<Reply> {
        let state = &mut self.ranks[rank];
        if !state.is_asking {
            return Vec::new();
        }
        let answer = state.replies.iter().position(|reply| matches!(reply, Reply::Answer { .. }));
        state.is_asking = answer.is_none();
        state.replies.drain(..answer.map_or(state.replies.len(), |at| at + 1)).collect()
    }

    /// All ranks wait in `MPI_Finalize`.
    pub fn has_finished(&self) -> bool {
        let is_there = |(rank, state): (usize, &RankState)| {
            state.acts.front() == Some(&Act::Finish {}) && !self.engine.is_waiting(rank)
        };
        self.ranks.iter().enumerate().all(is_there)
    }

    pub fn answer(&mut self, rank: usize) {
        let state = &mut self.ranks[rank];
        let now_s = self.engine.now_s(rank);
        state.replies.push(Reply::Answer { now_s, found: std::mem::take(&mut state.found) });
    }

    pub fn into_result(self, first_ns: u64) -> Simulated {
        let end_s = (0..self.nodes.len()).map(|rank| self.engine.now_s(rank)).fold(0.0, f64::max);
        let mut prediction = Prediction::new((end_s, self.engine.played), self.machine, self.nodes);
        let Doubts { late, given_up, untimed } = self.doubts;
        for (number, text) in [(late, LATE), (given_up, GIVEN_UP), (untimed, UNTIMED)] {
            prediction.notes.extend((number > 0).then(|| format!("{} {text}", count(number))));
        }
        let timetables = self.ranks.into_iter().map(|state| state.timetable).collect();
        Simulated { prediction, nodes: self.nodes.to_vec(), timetables, first_ns }
    }

    /// Until every rank has run out of acts, waits, or has asked something.
    pub(super) fn play_acts(&mut self) {
        self.engine.run_all(&mut self.woken);
        while let Some(rank) = self.woken.0.pop_front() {
            while !self.engine.is_waiting(rank)
                && let Some(act) = self.ranks[rank].acts.pop_front()
            {
                if let Some(blocked) = self.play(rank, act) {
                    self.ranks[rank].acts.push_front(blocked);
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
        if matches!(
            act,
            Act::Wait { .. }
                | Act::Choose { .. }
                | Act::Probe { .. }
                | Act::Collective { .. }
                | Act::Synchronise { .. }
                | Act::Untimed {}
                | Act::Finish {}
        ) {
            self.take_up(rank);
        }
        let state = &mut self.ranks[rank];
        let now_s = self.engine.now_s(rank);
        state.is_stalled = act == Act::Stalled {};
        if let Act::Send { .. } | Act::Post { .. } | Act::Collective { .. } | Act::Finish {} = act {
            self.doubts.given_up += u64::from(std::mem::take(&mut state.stretched_s) > LONG_SPIN_S);
        }
        match act {
            Act::Work { cpu_ns, slept_ns } => {
                let busy_ns = cpu_ns as f64 / self.machine.cpu_speed + slept_ns as f64;
                self.perform(rank, [Op::Busy(busy_ns / 1e9)]);
            }
            Act::Enter { real_ns } => state.timetable.enter(real_ns, now_s),
            Act::Leave { real_ns } => state.timetable.leave(real_ns, now_s),
            Act::Send { request, comm, dst, source, tag, bytes, mode } => {
                self.count += 1;
                let key = Key { src: rank as u32, dst, number: self.count };
                state.requests.entry(request).or_default().ends.push(Op::EndSend(key));
                self.perform(rank, [Op::Send(key, bytes, Protocol::of(mode))]);
                let transport =
                    self.machine.transport([rank, dst as usize].map(|at| self.nodes[at]));
                transport.holds_send(Protocol::of(mode), bytes).then(|| self.hold(key));
                let arrival_s = self.engine.announced_s(key);
                let receiver = &mut self.ranks[dst as usize];
                self.doubts.late += u64::from(arrival_s < receiver.decided_s);
                let message = Message { key, source, tag, arrival_s };
                receiver.unmatched.entry(comm).or_default().deliver(message);
                self.settle(dst as usize, comm, source);
            }
            Act::Post { request, comm, source, tag, is_held } => {
                state.requests.entry(request).or_default().is_unmatched = true;
                state.begun.receives.push(request);
                let receive = Receive { request, source, tag, posted_s: now_s, is_held };
                state.unmatched.entry(comm).or_default().post(receive);
                self.settle(rank, comm, source);
            }
            Act::Members { comm, ranks } => self.collectives.add_members(comm, ranks),
            Act::Collective { .. } | Act::Synchronise { .. } => {
                let part = self.collectives.join(rank, &act, self.machine)?;
                self.count += 1;
                let (ends, operation) = (vec![Op::Join(self.count)], Some(part.operation));
                state
                    .requests
                    .insert(part.request, Request { ends, operation, ..Request::default() });
                self.woken.0.extend(part.released);
                self.perform(rank, [Op::Fork(self.count, part.ops.into())]);
            }
            Act::Wait { requests } => return self.wait(rank, requests),
            Act::Free { request } => _ = state.requests.remove(&request),
            Act::Cancelled { request, succeeded } => {
                state.is_cancelling = false;
                if succeeded {
                    state.requests.remove(&request);
                    state.unmatched.values_mut().for_each(|queues| queues.withdraw(request));
                }
                for comm in Vec::from_iter(state.unmatched.keys().copied()) {
                    self.settle(rank, comm, ANY);
                }
            }
            Act::Untimed {} => self.doubts.untimed += 1,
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
        !request.is_unmatched && request.operation.is_none_or(|id| self.collectives.has_all(id))
    }

    /// Takes the requests in the order in which they complete, as a library would.
    fn wait(&mut self, rank: usize, mut requests: Vec<u64>) -> Option<Act> {
        let own = &self.ranks[rank].requests;
        // The one that was in the way goes first, so that a long list is rarely walked.
        let is_open = |id| own.get(id).is_some_and(|request| !self.is_known(request));
        if let Some(place) = requests.iter().rposition(is_open) {
            let last = requests.len() - 1;
            requests.swap(place, last);
            return Some(Act::Wait { requests });
        }
        let own = &mut self.ranks[rank].requests;
        let completed = requests.iter().filter_map(|id| own.remove(id));
        let mut ends = Vec::from_iter(completed.flat_map(|request| request.ends));
        ends.sort_by_cached_key(|end| self.engine.ready_s(end).map_or(u64::MAX, f64::to_bits));
        self.perform(rank, ends);
        None
    }

    /// Makes the matches for one source, or for `ANY`, that need no decision.
    pub(super) fn settle(&mut self, rank: usize, comm: u64, source: i32) {
        let state = &mut self.ranks[rank];
        let Some(queues) = state.unmatched.get_mut(&comm).filter(|_| !state.is_cancelling) else {
            return;
        };
        let mut matches = Vec::new();
        for source in if source == ANY { queues.sources() } else { vec![source] } {
            matches.extend(std::iter::from_fn(|| queues.take_match(source, false)));
        }
        if queues.is_empty() {
            state.unmatched.remove(&comm);
        }
        matches.into_iter().for_each(|(message, receive)| self.pair(message, receive));
    }

    pub(super) fn pair(&mut self, Message { key, source, tag, .. }: Message, receive: Receive) {
        let state = &mut self.ranks[key.dst as usize];
        let mut taken_up_s = Some(receive.posted_s);
        if let Some(request) = state.requests.get_mut(&receive.request) {
            taken_up_s = request.taken_up_s;
            request.is_unmatched = false;
            request.ends.push(Op::EndReceive(key));
        }
        if receive.is_held {
            state.replies.push(Reply::Matched { request: receive.request, source, tag });
        }
        match taken_up_s {
            _ if !self.is_held(key) => self.engine.post(key, receive.posted_s),
            Some(at_s) => self.release(key, at_s),
            None => self.ranks[key.dst as usize].begun.messages.push(key),
        }
        self.woken.0.push_back(key.dst as usize);
    }
}
