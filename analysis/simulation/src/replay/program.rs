//! Hands a replay's calls to the engine. Each thread that calls MPI is an actor.

use rankscope_graph::memory::Act;
use rankscope_graph::scripts::{Script, ScriptReader, TimedEnd};
use rankscope_graph::timed_calls::{CallKind, TimedCall};
use rankscope_query::seconds;
use rankscope_trace::{Rank, TraceError};

use super::load::{CollectiveModel, Replay};
use super::what_if::Change;
use crate::collectives::{Algorithm, Member, Volume};
use crate::engine::{Key, Op, Played, Program, play};
use crate::error::SimulationError;
use crate::machine::Machine;

/// By rank and call: the start and the end.
pub type Times = Vec<Vec<[f64; 2]>>;

struct Thread<'a> {
    rank: Rank,
    script: ScriptReader<'a>,
    /// The call that it is in.
    open: Option<usize>,
    start_s: f64,
    finalize_s: Option<f64>,
    /// What it has begun, but MPI takes up only when the thread waits or polls.
    held: Vec<Op>,
}

pub struct Running<'a> {
    replay: &'a Replay,
    machine: &'a Machine,
    nodes: &'a [u32],
    /// Without the replay's loads and changes.
    pub is_as_recorded: bool,
    /// Some transport makes no progress outside MPI.
    may_hold: bool,
    /// A poll looks at every transport in use.
    poll_s: f64,
    threads: Vec<Thread<'a>>,
    /// Empty unless they are kept.
    pub times: Times,
    /// A script could not be read, so its thread ended early.
    error: Option<TraceError>,
}

impl<'a> Running<'a> {
    /// All ranks leave `MPI_Init` together, at the recorded run's beginning. It keeps the times of `calls`.
    pub fn new(
        replay: &'a Replay,
        machine: &'a Machine,
        nodes: &'a [u32],
        calls: &[Vec<TimedCall>],
    ) -> Self {
        let begin_ns = replay.meta.begin_ns.max(0);
        let thread = |script @ &Script { rank, first_call, .. }| {
            let from_ns =
                if first_call == 0 { replay.meta.ranks[rank.index()].from_ns } else { begin_ns };
            let (script, start_s) = (replay.scripts.read(script), seconds(from_ns.max(begin_ns)));
            Thread { rank, script, open: None, start_s, finalize_s: None, held: Vec::new() }
        };
        let early_times = |calls: &Vec<TimedCall>| {
            let early =
                |call: &TimedCall| [call.start_ns, call.end_ns].map(|ns| seconds(ns.min(begin_ns)));
            let mut times = Vec::from_iter(calls.iter().map(early));
            let init = calls.iter().position(|call| call.kind == CallKind::Init);
            init.into_iter().for_each(|call| times[call][1] = seconds(begin_ns));
            times
        };
        let threads = replay.scripts.threads.iter().map(thread).collect();
        Self {
            replay,
            machine,
            nodes,
            is_as_recorded: false,
            may_hold: !replay.scripts.is_threaded
                && machine.transports(nodes).any(|(_, own)| !own.progresses_outside_mpi),
            poll_s: machine.transports(nodes).map(|(_, own)| own.poll_s).fold(0.0, f64::max),
            threads,
            times: calls.iter().map(early_times).collect(),
            error: None,
        }
    }

    /// Returns the time too.
    pub fn play(&mut self) -> Result<(f64, Played), SimulationError> {
        let played = play(self.machine, self.nodes, self);
        self.error.take().map_or(Ok(()), Err)?;
        Ok((self.duration_s(&played), played))
    }

    /// To the last entry of `MPI_Finalize`.
    fn duration_s(&self, played: &Played) -> f64 {
        let begin_s = seconds(self.replay.meta.begin_ns.max(0));
        let ends_s = self.threads.iter().zip(&played.ends_s);
        ends_s.map(|(thread, &end_s)| thread.finalize_s.unwrap_or(end_s)).fold(begin_s, f64::max)
            - begin_s
    }

    #[inline(always)]
    fn add_end(&self, rank: Rank, end: &TimedEnd, ops: &mut Vec<Op>) {
        let &TimedEnd { number, peer, .. } = end;
        let (out, into) =
            (Key { src: rank.0, dst: peer.0, number }, Key { src: peer.0, dst: rank.0, number });
        let fork =
            || number.wrapping_mul(self.replay.meta.ranks.len() as u64).wrapping_add(rank.0.into());
        match end.act {
            Act::Receive => ops.push(Op::Post(into)),
            Act::Send => ops.push(Op::Send(out, end.bytes[0], end.protocol)),
            Act::SendDone => ops.push(Op::EndSend(out)),
            Act::Arrival => ops.push(Op::EndReceive(into)),
            Act::Leave => ops.push(Op::Join(fork())),
            Act::Join => {
                let start = ops.len();
                self.add_collective(rank, end, ops);
                let body = (!end.is_blocking).then(|| ops.drain(start..).collect());
                ops.extend(body.map(|body| Op::Fork(fork(), body)));
            }
        }
    }

    fn add_collective(&self, rank: Rank, end: &TimedEnd, ops: &mut Vec<Op>) {
        let Replay { scripts, comms, meta, models, members, .. } = self.replay;
        let (instance, comm) = (end.number, scripts.collectives.comm(end.number));
        let size = comms.size(comm);
        let (
            Some(&CollectiveModel { function: Some(function), algorithm: Some(algorithm), test }),
            Some(ranks),
        ) = (models.get(&end.function), members.get(&comm))
        else {
            // Under emulation, even the shortest stay includes others' turns.
            let least_ns = scripts.least_ns.get(&instance).filter(|_| !meta.emulated);
            return ops
                .extend([Op::Meet(instance, size), Op::Busy(seconds(*least_ns.unwrap_or(&0)))]);
        };
        let (root, [sent, received]) = (end.has_root.then_some(end.peer), end.bytes);
        let volume = Volume { sent, received, is_root: root == Some(rank) };
        let block = volume.block(function, size, comms.neighbours(comm, rank, true).len());
        let position_of = |rank| comms.position(comm, rank).filter(|&position| position < size);
        let [position, root] =
            [Some(rank), root].map(|rank| rank.and_then(position_of).unwrap_or(0));
        let rank_at = |position| ranks[position as usize];
        let member = Member { instance, rank_at, size, position, root, block, ops };
        if algorithm != Algorithm::Neighbours {
            return member.add(algorithm, &test, self.machine);
        }
        let [sources, destinations] = [false, true].map(|outgoing| {
            let peers = comms.neighbours(comm, rank, outgoing).iter();
            Vec::from_iter(peers.filter(|peer| peer.index() < meta.ranks.len()).map(|peer| peer.0))
        });
        member.add_neighbours(&sources, &destinations);
    }
}

impl Program for Running<'_> {
    fn starts_s(&self) -> Vec<f64> {
        self.threads.iter().map(|thread| thread.start_s).collect()
    }

    fn next(&mut self, actor: usize, now_s: f64, ops: &mut Vec<Op>) {
        let Replay { meta, loads, changes, .. } = self.replay;
        let thread = &mut self.threads[actor];
        let times = self.times.get_mut(thread.rank.index()).map_or(&mut [][..], |times| times);
        if let Some(last) = thread.open.take().and_then(|call| times.get_mut(call)) {
            last[1] = now_s;
        }
        let call = match thread.script.read() {
            Ok(Some(call)) => call,
            Ok(None) => return ops.append(&mut thread.held),
            Err(error) => return self.error = Some(error),
        };
        let mut compute_s = seconds(call.compute_ns);
        if !self.is_as_recorded {
            let Change { factor, added_s } =
                changes.get(&(thread.rank, call.site)).copied().unwrap_or_default();
            compute_s = (compute_s * factor.max(0.0) + added_s) * loads[thread.rank.index()];
        }
        compute_s /= self.machine.cpu_speed;
        thread.open = Some(call.number as usize);
        times.get_mut(call.number as usize).into_iter().for_each(|own| own[0] = now_s + compute_s);
        let recorded_s = seconds(call.recorded_ns);
        let own_s = match call.kind {
            CallKind::Finalize => {
                thread.finalize_s = Some(now_s + compute_s);
                0.0
            }
            _ if !thread.script.ends.is_empty() || meta.emulated => 0.0,
            CallKind::Local => recorded_s / self.machine.cpu_speed,
            CallKind::Fixed | CallKind::Init => recorded_s,
            CallKind::Poll | CallKind::Nested => 0.0,
        };
        ops.push(Op::Busy(compute_s + own_s + call.polls as f64 * self.poll_s));
        let only_begins = self.may_hold
            && !matches!(call.kind, CallKind::Poll | CallKind::Finalize)
            && thread.script.ends.iter().all(|end| matches!(end.act, Act::Send | Act::Receive));
        if !only_begins {
            ops.append(&mut thread.held);
        }
        let thread = &self.threads[actor];
        thread.script.ends.iter().for_each(|end| self.add_end(thread.rank, end, ops));
        if only_begins {
            let transport = |key: &Key| {
                self.machine.transport([key.src, key.dst].map(|rank| self.nodes[rank as usize]))
            };
            self.threads[actor].held.extend(ops.extract_if(.., |op| match op {
                Op::Post(key) => !transport(key).progresses_outside_mpi,
                Op::Send(key, bytes, protocol) => transport(key).holds_send(*protocol, *bytes),
                _ => false,
            }));
        }
    }
}
