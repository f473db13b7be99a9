//! Hands a replay's calls to the engine. Each thread that calls MPI is an actor.

use rankscope_graph::memory::{Act, CallKind, Event, Message, Part, TimedCall};
use rankscope_query::seconds;
use rustc_hash::FxHashSet;

use super::load::{CollectiveModel, Replay};
use crate::collectives::{Algorithm, Member};
use crate::engine::{Key, Op, Played, Program};
use crate::machine::Machine;

/// By rank and call: the start and the end.
pub type Times = Vec<Vec<[f64; 2]>>;

#[derive(Default)]
struct Thread {
    rank: usize,
    number: u32,
    /// Where the search for its next call, and for that one's events, begins.
    call: usize,
    event: usize,
    /// The call that it is in.
    open: Option<usize>,
    start_s: f64,
    finalize_s: Option<f64>,
}

pub struct Running<'a> {
    replay: &'a Replay,
    machine: &'a Machine,
    threads: Vec<Thread>,
    /// Empty unless they are kept.
    pub times: Times,
}

impl<'a> Running<'a> {
    /// All ranks leave `MPI_Init` together, at the recorded run's beginning.
    pub fn new(replay: &'a Replay, machine: &'a Machine, keeps_times: bool) -> Self {
        let mut running = Self { replay, machine, threads: Vec::new(), times: Vec::new() };
        let begin_ns = replay.meta.begin_ns.max(0);
        for (rank, calls) in replay.graph.calls.iter().enumerate() {
            let init = calls.iter().position(|call| call.kind == CallKind::Init);
            let mut seen = FxHashSet::default();
            let later = calls.iter().enumerate().skip(init.map_or(0, |init| init + 1));
            for (call, &TimedCall { thread: number, .. }) in
                later.filter(|(_, call)| seen.insert(call.thread))
            {
                let from_ns = if call == 0 { replay.meta.ranks[rank].from_ns } else { begin_ns };
                let start_s = seconds(from_ns.max(begin_ns));
                running.threads.push(Thread { rank, number, call, start_s, ..Thread::default() });
            }
            if keeps_times {
                let early = |call: &TimedCall| {
                    [call.start_ns, call.end_ns].map(|ns| seconds(ns.min(begin_ns)))
                };
                running.times.push(calls.iter().map(early).collect());
                init.into_iter().for_each(|call| running.times[rank][call][1] = seconds(begin_ns));
            }
        }
        running
    }

    /// To the last entry of `MPI_Finalize`.
    pub fn duration_s(&self, played: &Played) -> f64 {
        let begin_s = seconds(self.replay.meta.begin_ns.max(0));
        let ends_s = self.threads.iter().zip(&played.ends_s);
        ends_s.map(|(thread, &end_s)| thread.finalize_s.unwrap_or(end_s)).fold(begin_s, f64::max)
            - begin_s
    }

    #[inline(always)]
    fn add_event(&self, event: Event, ops: &mut Vec<Op>) {
        let (graph, index) = (&self.replay.graph, event.index());
        if let Act::Join | Act::Leave = event.act() {
            let part = &graph.collectives.parts[index];
            let is_blocking = part.done == Some(part.call);
            let start = ops.len();
            if event.act() == Act::Join {
                self.add_collective(index, ops);
                let body = (!is_blocking).then(|| ops.drain(start..).collect());
                ops.extend(body.map(|body| Op::Fork(index as u64, body)));
            } else if !is_blocking {
                ops.push(Op::Join(index as u64));
            }
            return;
        }
        let Message { src, dst, protocol, facts: bytes, .. } = graph.messages[index];
        let key = Key { src: src.0, dst: dst.0, number: index as u64 };
        ops.push(match event.act() {
            Act::Receive => Op::Post(key),
            Act::Send => Op::Send(key, bytes, protocol),
            Act::SendDone => Op::EndSend(key),
            _ => Op::EndReceive(key),
        });
    }

    fn add_collective(&self, part: usize, ops: &mut Vec<Op>) {
        let Replay { graph, comms, meta, .. } = self.replay;
        let (&Part { rank, comm, collective: number, .. }, collective) =
            graph.collectives.get(part);
        let CollectiveModel { algorithm, test, root, least_ns } =
            self.replay.models[number as usize];
        let (instance, size) = (number.into(), collective.parts.len() as u32);
        let Some(algorithm) = algorithm else {
            // Under emulation, even the shortest stay includes others' turns.
            let own_s = if meta.emulated { 0.0 } else { seconds(least_ns) };
            return ops.extend([Op::Meet(instance, size), Op::Busy(own_s)]);
        };
        let (position, block) = self.replay.blocks[part];
        let ranks = &self.replay.members[&comm];
        let rank_at = |position| ranks[position as usize];
        let member = Member { instance, rank_at, size, position, root, block, ops };
        if algorithm != Algorithm::Neighbours {
            return member.add(algorithm, &test, self.machine);
        }
        let [sources, destinations] = [false, true].map(|outgoing| {
            let peers = comms.neighbours(comm, rank, outgoing).iter();
            Vec::from_iter(peers.filter(|peer| peer.index() < graph.calls.len()).map(|peer| peer.0))
        });
        member.add_neighbours(&sources, &destinations);
    }
}

impl Program for Running<'_> {
    fn starts_s(&self) -> Vec<f64> {
        self.threads.iter().map(|thread| thread.start_s).collect()
    }

    fn next(&mut self, actor: usize, now_s: f64, ops: &mut Vec<Op>) {
        let Replay { graph, meta, loads, .. } = self.replay;
        let thread = &mut self.threads[actor];
        let calls = &graph.calls[thread.rank];
        let mut times = self.times.get_mut(thread.rank);
        if let Some((times, call)) = times.as_mut().zip(thread.open.take()) {
            times[call][1] = now_s;
        }
        let Some(number) = (thread.call..calls.len()).find(|&at| calls[at].thread == thread.number)
        else {
            return;
        };
        let call = &calls[number];
        let compute_s = seconds(call.compute_ns) * loads[thread.rank] / self.machine.cpu_speed;
        times.into_iter().for_each(|times| times[number][0] = now_s + compute_s);
        let rest = &graph.events[thread.rank][thread.event..];
        let count = |end| rest.iter().take_while(|event| event.call() < end).count();
        let (first, end) = (count(number), count(number + 1));
        (thread.call, thread.event, thread.open) = (number + 1, thread.event + end, Some(number));
        let recorded_s = seconds(call.end_ns - call.start_ns);
        let own_s = match call.kind {
            CallKind::Finalize => {
                thread.finalize_s = Some(now_s + compute_s);
                0.0
            }
            _ if first < end || meta.emulated => 0.0,
            CallKind::Local => recorded_s / self.machine.cpu_speed,
            CallKind::Fixed | CallKind::Init => recorded_s,
            CallKind::Poll | CallKind::Nested => 0.0,
        };
        ops.push(Op::Busy(compute_s + own_s));
        // A call ends its sends before it takes what has come.
        let events = &rest[first..end];
        let (begun, ended) =
            events.split_at(events.partition_point(|event| event.act() < Act::Arrival));
        let (taken, sent) =
            ended.split_at(ended.partition_point(|event| event.act() < Act::SendDone));
        begun.iter().chain(sent).chain(taken).for_each(|&event| self.add_event(event, ops));
    }
}
