//! Plays a program on a machine. An actor runs until it must wait; only transfers that share links
//! need events in the order of time, and those are looked at when nobody can run.

use std::collections::VecDeque;

pub use rankscope_graph::rules::Protocol;
use rustc_hash::FxHashMap;

use crate::flows::{Flows, Transfer};
use crate::machine::{Cost, Machine, Transport};

/// Names one message among those between two ranks that are under way together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub src: u32,
    pub dst: u32,
    pub number: u64,
}

#[derive(Debug, Clone)]
pub enum Op {
    Busy(f64),
    Send(Key, u64, Protocol),
    Post(Key),
    EndSend(Key),
    EndReceive(Key),
    /// Goes on when so many actors have come to the barrier with this number.
    Meet(u64, u32),
    /// Plays these beside the actor, on a clock of their own.
    Fork(u64, Box<[Op]>),
    Join(u64),
}

pub trait Program {
    /// The actors' clocks at their start.
    fn starts_s(&self) -> Vec<f64>;
    /// Adds an actor's next operations, once it has done all before. None means that it has ended.
    fn next(&mut self, actor: usize, now_s: f64, ops: &mut Vec<Op>);
}

#[derive(Debug, Default)]
pub struct Played {
    pub ends_s: Vec<f64>,
    pub messages: u64,
    /// Sends that had to be buffered, lest the program deadlock on this machine.
    pub buffered: u64,
    /// Waits that nothing ended.
    pub abandoned: u64,
}

#[derive(Default)]
struct Actor {
    now_s: f64,
    ops: Vec<Op>,
    at: usize,
    /// Set if it is the body of a fork.
    fork: Option<u64>,
    is_waiting: bool,
}

/// With more messages under way, actors take turns, so that a sender does not run far ahead.
const MOST_OPEN: usize = 1 << 12;
const MOST_OPEN_OF_ACTOR: usize = 64;
const NOBODY: u32 = u32::MAX;
const UNKNOWN: f64 = -1.0;
const SENDER: usize = 0;
const RECEIVER: usize = 1;

#[derive(Clone, Copy)]
struct Message {
    bytes: u64,
    sent_s: f64,
    posted_s: f64,
    /// When its last byte has left the sender.
    left_s: f64,
    is_eager: bool,
    waiters: [u32; 2],
    open_ends: u8,
}

const UNSENT: Message = Message {
    bytes: 0,
    sent_s: UNKNOWN,
    posted_s: UNKNOWN,
    left_s: UNKNOWN,
    is_eager: false,
    waiters: [NOBODY; 2],
    open_ends: 2,
};

struct Network<'a> {
    machine: &'a Machine,
    nodes: &'a [u32],
    flows: Flows<'a, Key>,
}

pub(crate) struct Engine<'a> {
    network: Network<'a>,
    actors: Vec<Actor>,
    unused: Vec<usize>,
    ready: VecDeque<u32>,
    messages: FxHashMap<Key, Message>,
    /// Who has come to each barrier.
    barriers: FxHashMap<u64, Vec<u32>>,
    /// When a fork has ended, or who waits for it.
    forks: FxHashMap<u64, Result<f64, u32>>,
    pub played: Played,
}

/// `nodes` has each rank's.
pub fn play(machine: &Machine, nodes: &[u32], program: &mut impl Program) -> Played {
    let starts_s = program.starts_s();
    let mut engine = Engine::new(machine, nodes, &starts_s);
    loop {
        engine.run_all(program);
        if !engine.end_next_transfer(f64::INFINITY) && !engine.break_deadlock() {
            let ends_s = (0..starts_s.len()).map(|actor| engine.now_s(actor)).collect();
            return Played { ends_s, ..engine.played };
        }
    }
}

impl Message {
    #[inline]
    fn depart(&mut self, left_s: f64, ready: &mut VecDeque<u32>) {
        self.left_s = left_s;
        self.wake(SENDER, ready);
        self.wake(RECEIVER, ready);
    }

    #[inline]
    fn wake(&mut self, side: usize, ready: &mut VecDeque<u32>) {
        if self.waiters[side] != NOBODY {
            ready.push_back(std::mem::replace(&mut self.waiters[side], NOBODY));
        }
    }

    fn start_s(&self) -> f64 {
        if self.is_eager { self.sent_s } else { self.sent_s.max(self.posted_s) }
    }
}

impl Network<'_> {
    #[inline]
    fn transport(&self, key: Key) -> (&Transport, [u32; 2]) {
        let nodes = [key.src, key.dst].map(|rank| self.nodes[rank as usize]);
        let to_self = self.machine.to_self.as_ref().filter(|_| key.src == key.dst);
        (to_self.unwrap_or(self.machine.transport(nodes)), nodes)
    }

    #[inline]
    fn cost(&self, key: Key, bytes: u64) -> Cost {
        let (transport, [from, to]) = self.transport(key);
        let cost = transport.cost(bytes);
        let Machine { hop_latency_s: hop_s, topology, .. } = self.machine;
        let hops_s = if *hop_s > 0.0 { hop_s * f64::from(topology.hops(from, to)) } else { 0.0 };
        Cost { flight_s: cost.flight_s + hops_s, ..cost }
    }

    #[inline]
    fn start(&mut self, key: Key, message: &mut Message, ready: &mut VecDeque<u32>) {
        let Cost { lead_s, transfer_s: least_s, .. } = self.cost(key, message.bytes);
        let (_, nodes) = self.transport(key);
        let start_s = message.start_s() + lead_s;
        let (bytes, has_asked) = (message.bytes as f64, !message.is_eager);
        match message.bytes > 0 && key.src != key.dst && self.flows.has_links(nodes) {
            true => {
                self.flows.add(start_s, Transfer { token: key, nodes, bytes, least_s, has_asked })
            }
            false => message.depart(start_s + least_s, ready),
        }
    }
}

impl<'a> Engine<'a> {
    pub fn new(machine: &'a Machine, nodes: &'a [u32], starts_s: &[f64]) -> Self {
        let flows = Flows::new(machine);
        let (unused, messages, barriers, forks, played) = Default::default();
        Self {
            network: Network { machine, nodes, flows },
            actors: starts_s.iter().map(|&now_s| Actor { now_s, ..Actor::default() }).collect(),
            unused,
            ready: (0..starts_s.len() as u32).collect(),
            messages,
            barriers,
            forks,
            played,
        }
    }

    pub fn now_s(&self, actor: usize) -> f64 {
        self.actors[actor].now_s
    }

    pub fn is_waiting(&self, actor: usize) -> bool {
        self.actors[actor].is_waiting
    }

    /// Gives more to do to an actor that is not waiting.
    pub fn resume(&mut self, actor: usize, ops: impl IntoIterator<Item = Op>) {
        self.actors[actor].ops.extend(ops);
        self.ready.push_back(actor as u32);
    }

    /// Until each actor has ended or must wait.
    pub fn run_all(&mut self, program: &mut impl Program) {
        while let Some(actor) = self.ready.pop_front() {
            self.run(actor, program);
        }
    }

    /// False if none that shares links ends by then.
    pub fn end_next_transfer(&mut self, until_s: f64) -> bool {
        let ended = self.network.flows.next_end(until_s);
        if let Some((left_s, key)) = ended {
            self.messages.entry(key).and_modify(|message| message.depart(left_s, &mut self.ready));
        }
        ended.is_some()
    }

    #[inline]
    pub fn post(&mut self, key: Key, at_s: f64) {
        let message = self.messages.entry(key).or_insert(UNSENT);
        message.posted_s = at_s;
        if message.sent_s != UNKNOWN && !message.is_eager {
            self.network.start(key, message, &mut self.ready);
        }
    }

    /// When the receiver could first see a message that has been sent, if links are not shared.
    pub fn announced_s(&self, key: Key) -> f64 {
        let message = &self.messages[&key];
        let cost = self.network.cost(key, if message.is_eager { message.bytes } else { 0 });
        message.sent_s + (cost.lead_s + cost.transfer_s + cost.flight_s).max(0.0)
    }

    /// From when on this `EndSend`, `EndReceive` or `Join` need not wait, if that is known yet.
    pub fn ready_s(&self, end: &Op) -> Option<f64> {
        let left_s = |message: &Message| Some(message.left_s).filter(|&left_s| left_s != UNKNOWN);
        match end {
            Op::EndSend(key) => {
                let message = self.messages.get(key)?;
                if message.is_eager { Some(message.sent_s) } else { left_s(message) }
            }
            Op::EndReceive(key) => {
                let message = self.messages.get(key)?;
                Some(left_s(message)? + self.network.cost(*key, message.bytes).flight_s.max(0.0))
            }
            Op::Join(fork) => self.forks.get(fork)?.ok(),
            _ => None,
        }
    }

    fn run(&mut self, number: u32, program: &mut impl Program) {
        let mut actor = std::mem::take(&mut self.actors[number as usize]);
        let (mut has_played, most_open) =
            (false, MOST_OPEN + MOST_OPEN_OF_ACTOR * self.actors.len());
        actor.is_waiting = loop {
            if actor.at == actor.ops.len() {
                actor.ops.clear();
                actor.at = 0;
                if let Some(fork) = actor.fork {
                    self.ready
                        .extend(self.forks.insert(fork, Ok(actor.now_s)).and_then(Result::err));
                    self.unused.push(number as usize);
                } else if std::mem::replace(&mut has_played, true)
                    && self.messages.len() > most_open
                    && !self.ready.is_empty()
                {
                    self.ready.push_back(number);
                } else {
                    program.next(number as usize, actor.now_s, &mut actor.ops);
                }
            }
            let Some(op) = actor.ops.get_mut(actor.at) else { break false };
            let Some(now_s) = self.step(number, actor.now_s, op) else { break true };
            (actor.now_s, actor.at) = (now_s, actor.at + 1);
        };
        self.actors[number as usize] = actor;
    }

    /// The time after it, unless the actor must wait.
    #[inline]
    fn step(&mut self, actor: u32, now_s: f64, op: &mut Op) -> Option<f64> {
        match *op {
            Op::Busy(seconds) => return Some(now_s + seconds),
            Op::Send(key, bytes, protocol) => {
                let message = self.messages.entry(key).or_insert(UNSENT);
                let is_small = bytes <= self.network.transport(key).0.eager_limit_bytes;
                (message.bytes, message.sent_s) = (bytes, now_s);
                message.is_eager = !protocol.waits_for_receive(is_small);
                self.played.messages += 1;
                if message.is_eager || message.posted_s != UNKNOWN {
                    self.network.start(key, message, &mut self.ready);
                }
                if message.is_eager {
                    message.wake(SENDER, &mut self.ready);
                    return Some(now_s + self.network.cost(key, bytes).send_s);
                }
            }
            Op::Post(key) => self.post(key, now_s),
            Op::EndSend(key) => return self.end(actor, now_s, key, SENDER),
            Op::EndReceive(key) => return self.end(actor, now_s, key, RECEIVER),
            Op::Meet(barrier, size) => return self.meet(actor, now_s, barrier, size),
            Op::Fork(fork, ref mut ops) => {
                let number = self.unused.pop().unwrap_or(self.actors.len());
                self.actors.resize_with(self.actors.len().max(number + 1), Actor::default);
                let ops = std::mem::take(ops).into();
                self.actors[number] = Actor { now_s, ops, fork: Some(fork), ..Actor::default() };
                self.ready.push_back(number as u32);
            }
            Op::Join(fork) => match self.forks.remove(&fork) {
                Some(Ok(end_s)) => return Some(now_s.max(end_s)),
                _ => return self.forks.insert(fork, Err(actor)).and(None),
            },
        }
        Some(now_s)
    }

    #[inline]
    fn end(&mut self, actor: u32, now_s: f64, key: Key, side: usize) -> Option<f64> {
        let message = self.messages.entry(key).or_insert(UNSENT);
        let end_s = match side {
            SENDER if message.is_eager => now_s,
            _ if message.left_s == UNKNOWN => {
                message.waiters[side] = actor;
                return None;
            }
            SENDER => {
                let send_s = self.network.cost(key, message.bytes).send_s;
                message.left_s.max(now_s.max(message.start_s()) + send_s)
            }
            _ => {
                let cost = self.network.cost(key, message.bytes);
                now_s.max(message.left_s + cost.flight_s) + cost.receive_s
            }
        };
        message.open_ends -= 1;
        if message.open_ends == 0 {
            self.messages.remove(&key);
        }
        Some(end_s)
    }

    fn meet(&mut self, actor: u32, now_s: f64, barrier: u64, size: u32) -> Option<f64> {
        let present = self.barriers.entry(barrier).or_default();
        if present.len() + 1 < size as usize {
            present.push(actor);
            return None;
        }
        let others = self.barriers.remove(&barrier).unwrap_or_default();
        let last_s = others.iter().map(|&other| self.now_s(other as usize)).fold(now_s, f64::max);
        for other in others {
            let waiter = &mut self.actors[other as usize];
            (waiter.now_s, waiter.at) = (last_s, waiter.at + 1);
            self.ready.push_back(other);
        }
        Some(last_s)
    }

    /// False if all have ended.
    fn break_deadlock(&mut self) -> bool {
        let waiting = (0..self.actors.len()).filter(|&actor| self.is_waiting(actor));
        let first = waiting.min_by(|&a, &b| self.now_s(a).total_cmp(&self.now_s(b)));
        if let Some(first) = first
            && !self.buffer_sends()
        {
            self.abandon_wait(first);
        }
        first.is_some()
    }

    /// Lets the sends that are waited for leave without their receives. False if there are none.
    pub fn buffer_sends(&mut self) -> bool {
        let before = self.played.buffered;
        for actor in self.actors.iter().filter(|actor| actor.is_waiting) {
            if let Op::EndSend(key) = actor.ops[actor.at]
                && let Some(message) = self.messages.get_mut(&key)
                && message.sent_s != UNKNOWN
                && message.posted_s == UNKNOWN
                && !message.is_eager
            {
                message.is_eager = true;
                self.network.start(key, message, &mut self.ready);
                self.played.buffered += 1;
            }
        }
        self.played.buffered > before
    }

    pub fn abandon_wait(&mut self, actor: usize) {
        let (waiter, number) = (&mut self.actors[actor], actor as u32);
        match waiter.ops[waiter.at] {
            Op::EndSend(key) | Op::EndReceive(key) => {
                let waiters =
                    self.messages.get_mut(&key).into_iter().flat_map(|open| &mut open.waiters);
                waiters.filter(|other| **other == number).for_each(|own| *own = NOBODY);
            }
            Op::Meet(barrier, _) => {
                self.barriers.entry(barrier).or_default().retain(|&other| other != number)
            }
            Op::Join(fork) => _ = self.forks.remove(&fork),
            _ => {}
        }
        waiter.at += 1;
        self.ready.push_back(number);
        self.played.abandoned += 1;
    }
}
