//! Hands a replay's calls to the engine. Each thread that calls MPI is an actor.

use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::{Act, Kind, Replay, Times};
use crate::Machine;
use crate::collectives::{Algorithm, Member};
use crate::engine::{Op, Played, Program};

struct Thread {
    rank: u32,
    number: u32,
    /// Where the search for its next call, and for that one's acts, begins.
    call: usize,
    act: usize,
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

pub fn seconds(ns: i64) -> f64 {
    ns as f64 / 1e9
}

impl<'a> Running<'a> {
    /// All ranks leave `MPI_Init` together, at the recorded run's beginning.
    pub fn new(replay: &'a Replay, machine: &'a Machine, keeps_times: bool) -> Self {
        let (mut threads, begin_ns) = (Vec::new(), replay.meta.begin_ns.max(0));
        let mut times: Times = Vec::new();
        for (rank, script) in (0..).zip(&replay.ranks) {
            let init = script.blocks.iter().position(|it| it.kind == Kind::Init);
            let mut seen = FxHashMap::default();
            for (call, block) in script.blocks.iter().enumerate().skip(init.map_or(0, |it| it + 1))
            {
                let from_ns =
                    if call == 0 { replay.meta.ranks[rank as usize].from_ns } else { begin_ns };
                let thread = || {
                    threads.push(Thread {
                        rank,
                        number: block.thread,
                        call,
                        act: 0,
                        open: None,
                        start_s: seconds(from_ns.max(begin_ns)),
                        finalize_s: None,
                    })
                };
                seen.entry(block.thread).or_insert_with(thread);
            }
            if keeps_times {
                times.push(
                    script
                        .blocks
                        .iter()
                        .map(|it| [it.start_ns, it.end_ns].map(|ns| seconds(ns.min(begin_ns))))
                        .collect(),
                );
                init.into_iter().for_each(|call| times[rank as usize][call][1] = seconds(begin_ns));
            }
        }
        Self { replay, machine, threads, times }
    }

    /// To the last entry of `MPI_Finalize`.
    pub fn duration_s(&self, played: &Played) -> f64 {
        let begin_s = seconds(self.replay.meta.begin_ns.max(0));
        self.threads
            .iter()
            .zip(&played.ends_s)
            .map(|(it, &end_s)| it.finalize_s.unwrap_or(end_s))
            .fold(begin_s, f64::max)
            - begin_s
    }

    fn add_collective(
        &self,
        rank: u32,
        (number, position, block): (u32, u32, u64),
        ops: &mut Vec<Op>,
    ) {
        let (replay, meeting) = (self.replay, &self.replay.meetings[number as usize]);
        let Some(algorithm) = meeting.algorithm else {
            // Under emulation, even the shortest stay includes others' turns.
            let own_s = if replay.meta.emulated { 0.0 } else { seconds(meeting.least_ns) };
            return ops.extend([Op::Meet(number.into(), meeting.members), Op::Busy(own_s)]);
        };
        let ranks = &replay.members[&meeting.comm];
        let member = Member {
            instance: number.into(),
            rank_at: |it| ranks[it as usize],
            size: meeting.members,
            position,
            root: meeting.root,
            block,
            ops,
        };
        if algorithm != Algorithm::Neighbours {
            return member.add(algorithm, &meeting.test, self.machine);
        }
        let [sources, destinations] = [false, true].map(|outgoing| {
            let peers = replay.comms.neighbours(meeting.comm, Rank(rank), outgoing).iter();
            Vec::from_iter(peers.filter(|it| it.index() < replay.ranks.len()).map(|it| it.0))
        });
        member.add_neighbours(&sources, &destinations);
    }
}

impl Program for Running<'_> {
    fn starts_s(&self) -> Vec<f64> {
        self.threads.iter().map(|it| it.start_s).collect()
    }

    fn next(&mut self, actor: usize, now_s: f64, ops: &mut Vec<Op>) {
        let (thread, speed) = (&mut self.threads[actor], self.machine.cpu_speed);
        let (rank, script) = (thread.rank, &self.replay.ranks[thread.rank as usize]);
        let mut times = self.times.get_mut(rank as usize);
        if let Some((times, call)) = times.as_mut().zip(thread.open.take()) {
            times[call][1] = now_s;
        }
        let Some(call) = (thread.call..script.blocks.len())
            .find(|&it| script.blocks[it].thread == thread.number)
        else {
            return;
        };
        let block = &script.blocks[call];
        let compute_s = seconds(block.compute_ns) * script.load / speed;
        times.into_iter().for_each(|times| times[call][0] = now_s + compute_s);
        let first = thread.act
            + script.acts[thread.act..].iter().take_while(|it| (it.0 as usize) < call).count();
        let acts = &script.acts[first..]
            [..script.acts[first..].iter().take_while(|it| it.0 as usize == call).count()];
        (thread.call, thread.act, thread.open) = (call + 1, first + acts.len(), Some(call));
        let recorded_s = seconds(block.end_ns - block.start_ns);
        let own_s = match block.kind {
            Kind::Finalize => {
                thread.finalize_s = Some(now_s + compute_s);
                0.0
            }
            _ if !acts.is_empty() || self.replay.meta.emulated => 0.0,
            Kind::Local => recorded_s / speed,
            Kind::Fixed | Kind::Init => recorded_s,
            Kind::Poll | Kind::Nested => 0.0,
        };
        ops.push(Op::Busy(compute_s + own_s));
        let fork = |meeting: u32| u64::from(meeting) << 32 | u64::from(rank);
        for &(_, act) in acts {
            match act {
                Act::Post(key) => ops.push(Op::Post(key)),
                Act::Send(key, bytes, protocol) => ops.push(Op::Send(key, bytes, protocol)),
                Act::EndSend(key) => ops.push(Op::EndSend(key)),
                Act::EndReceive(key) => ops.push(Op::EndReceive(key)),
                Act::End(meeting) => ops.push(Op::Join(fork(meeting))),
                Act::Begin { meeting, position, block, blocks } => {
                    let start = ops.len();
                    self.add_collective(rank, (meeting, position, block), ops);
                    if !blocks {
                        let body = ops.drain(start..).collect();
                        ops.push(Op::Fork(fork(meeting), body));
                    }
                }
            }
        }
    }
}
