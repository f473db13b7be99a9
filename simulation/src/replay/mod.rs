//! A trace as a program: each thread's blocks of computation, and what each call begins and ends.

mod load;
mod output;
mod program;

use std::path::Path;

use rankscope_analysis::Communicators;
use rankscope_trace::Meta;

use self::program::Running;
use crate::collectives::Algorithm;
use crate::engine::{Key, Played, Protocol, play};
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
        let total =
            |rank: &RankScript| rank.blocks.iter().map(|it| it.compute_ns as f64).sum::<f64>();
        let busy: Vec<_> = self.ranks.iter().map(total).filter(|&ns| ns > 0.0).collect();
        self.notes.push("Every rank computes for the mean time of all.".to_owned());
        let mean = busy.iter().sum::<f64>() / busy.len() as f64;
        self.ranks
            .iter_mut()
            .filter(|it| total(it) > 0.0)
            .for_each(|rank| rank.load = mean / total(rank));
    }

    /// With `out`, it writes the predicted run's tables there, and returns their description.
    pub fn predict(
        &self,
        machine: &Machine,
        out: Option<(&rankscope_trace::Trace, &Path)>,
    ) -> Result<(Prediction, Option<Meta>), SimulationError> {
        let nodes = machine.place(self.ranks())?;
        let mut running = Running::new(self, machine, out.is_some());
        let played = play(machine, &nodes, &mut running);
        let mut prediction =
            Prediction::new((running.duration_s(&played), played), machine, &nodes);
        prediction.measured_s = Some((self.meta.end_ns - self.meta.begin_ns) as f64 / 1e9);
        prediction.notes.extend(self.notes.clone());
        prediction.warnings.clone_from(&self.meta.warnings);
        let write = |(trace, dir)| {
            output::write(self, trace, (machine, &nodes), (&running.times, &prediction), dir)
        };
        let meta = out.map(write).transpose()?;
        Ok((prediction, meta))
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
