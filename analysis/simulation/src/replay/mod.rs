//! A trace as a program: each thread's blocks of computation, and what each call begins and ends.

mod load;
mod output;
mod program;

use std::path::Path;

use rankscope_graph::communicators::Communicators;
use rankscope_job::conductor::REAL_TIMES;
use rankscope_outputs::trace_folder::PREDICTED;
use rankscope_trace::{Meta, Trace};

use self::program::{Running, seconds};
use crate::collectives::Algorithm;
use crate::engine::{Key, Played, Protocol, play};
use crate::live::Simulated;
use crate::{Machine, Prediction, SimulationError, Subject};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Init,
    Finalize,
    /// Its recorded time is the processor's.
    Local,
    /// It keeps its recorded time on any machine.
    Fixed,
    Poll,
    /// Inside another call.
    Nested,
}

#[derive(Clone, Copy)]
struct Block {
    thread: u32,
    kind: Kind,
    start_ns: i64,
    end_ns: i64,
    /// The computation before the call, and between its polls.
    compute_ns: i64,
}

/// In the order in which one call does them.
#[derive(Clone, Copy)]
enum Act {
    Post(Key),
    Send(Key, u64, Protocol),
    /// A meeting, the rank's position, and its block's bytes; and whether the call ends it too.
    Begin {
        meeting: u32,
        position: u32,
        block: u64,
        blocks: bool,
    },
    EndSend(Key),
    EndReceive(Key),
    End(u32),
}

/// One collective.
struct Meeting {
    comm: u32,
    /// `None` if it is only known that the members meet.
    algorithm: Option<Algorithm>,
    test: rankscope_trace::Label,
    root: u32,
    members: u32,
    /// The shortest that a member took.
    least_ns: i64,
}

#[derive(Default)]
struct RankScript {
    /// By call.
    blocks: Vec<Block>,
    /// With their calls, in order.
    acts: Vec<(u32, Act)>,
    /// Multiplies its computation.
    load: f64,
}

pub struct Replay {
    meta: Meta,
    ranks: Vec<RankScript>,
    meetings: Vec<Meeting>,
    comms: Communicators,
    /// By position.
    members: rustc_hash::FxHashMap<u32, Vec<u32>>,
    notes: Vec<String>,
}

/// By rank and call: the start and the end.
type Times = Vec<Vec<[f64; 2]>>;

impl Replay {
    /// Gives every rank the mean of all ranks' computation.
    pub fn balance(&mut self) {
        let total = |rank: &RankScript| rank.blocks.iter().map(|it| it.compute_ns as f64).sum();
        let totals: Vec<f64> = self.ranks.iter().map(total).collect();
        let mean =
            totals.iter().sum::<f64>() / totals.iter().filter(|&&ns| ns > 0.0).count() as f64;
        for (rank, total) in self.ranks.iter_mut().zip(totals).filter(|it| it.1 > 0.0) {
            rank.load = mean / total;
        }
        self.notes.push("Every rank computes for the mean time of all.".to_owned());
    }

    pub fn predict(&self, machine: &Machine) -> Result<Prediction, SimulationError> {
        Ok(self.run(machine, &machine.place(self.ranks())?, false).0)
    }

    /// Also writes the predicted run's tables into `dir`, and returns their description.
    pub fn write_prediction(
        &self,
        trace: &Trace,
        machine: &Machine,
        dir: &Path,
    ) -> Result<(Prediction, Meta), SimulationError> {
        let nodes = machine.place(self.ranks())?;
        let (prediction, times) = self.run(machine, &nodes, true);
        let meta = output::write(self, trace, (machine, &nodes), (&times, &prediction), dir)?;
        Ok((prediction, Meta { raw_fingerprint: PREDICTED.to_owned(), ..meta }))
    }

    fn run(&self, machine: &Machine, nodes: &[u32], keeps_times: bool) -> (Prediction, Times) {
        let mut running = Running::new(self, machine, keeps_times);
        let played = play(machine, nodes, &mut running);
        let mut prediction = Prediction::new((running.duration_s(&played), played), machine, nodes);
        prediction.measured_s = Some((self.meta.end_ns - self.meta.begin_ns) as f64 / 1e9);
        prediction.notes.extend(self.notes.clone());
        prediction.warnings.clone_from(&self.meta.warnings);
        (prediction, running.times)
    }
}

impl Simulated {
    /// Writes the tables of its trace, with virtual times, into `dir`.
    pub fn write(
        &self,
        trace: &Trace,
        machine: &Machine,
        dir: &Path,
    ) -> Result<Meta, SimulationError> {
        let (mut replay, begin_ns) = (Replay::calls_of(trace)?, trace.meta().begin_ns);
        replay.meta.warnings.retain(|warning| warning.to_string() != REAL_TIMES);
        let times = |(rank, script): (usize, &RankScript)| {
            let times = |it: &Block| {
                let [start_s, end_s] =
                    self.place(rank, [it.start_ns, it.end_ns]).map(|it| it + seconds(begin_ns));
                [
                    if it.kind == Kind::Init {
                        seconds(it.start_ns.min(begin_ns))
                    } else {
                        start_s
                    },
                    end_s,
                ]
            };
            script.blocks.iter().map(times).collect()
        };
        let times = replay.ranks.iter().enumerate().map(times).collect();
        Ok(output::write(&replay, trace, (machine, &self.nodes), (&times, &self.prediction), dir)?)
    }
}

impl Subject for Replay {
    fn ranks(&self) -> u32 {
        self.ranks.len() as u32
    }

    fn play(&self, machine: &Machine, nodes: &[u32]) -> (f64, Played) {
        let mut running = Running::new(self, machine, false);
        let played = play(machine, nodes, &mut running);
        (running.duration_s(&played), played)
    }
}
