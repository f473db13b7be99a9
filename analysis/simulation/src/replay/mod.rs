//! A trace as a program: each thread's blocks of computation, and what each call begins and ends.

mod clocks;
mod load;
mod output;
mod program;

use std::path::Path;

use rankscope_graph::timed_calls::{CallKind, TimedCall};
use rankscope_outputs::trace_folder::PREDICTED;
use rankscope_query::seconds;
use rankscope_trace::{Meta, Trace, Warning};

pub use self::load::Replay;
use self::output::PredictedRun;
use self::program::{Running, Times};
use crate::engine::{Played, play};
use crate::error::SimulationError;
use crate::live::Simulated;
use crate::machine::Machine;
use crate::prediction::{Prediction, Subject};

impl Replay {
    pub fn predict(&self, machine: &Machine) -> Result<Prediction, SimulationError> {
        Ok(self.run(machine, &machine.place(self.ranks())?, &[])?.0)
    }

    /// Also writes the predicted run's tables into `dir`, and returns their description.
    pub fn write_prediction(
        &self,
        trace: &Trace,
        machine: &Machine,
        dir: &Path,
    ) -> Result<(Prediction, Meta), SimulationError> {
        let nodes = &machine.place(self.ranks())?;
        let calls = &load::all_calls(trace)?;
        let (prediction, times) = self.run(machine, nodes, calls)?;
        let run = PredictedRun {
            machine,
            nodes,
            calls,
            times,
            loads: &self.loads,
            is_cpu_time: self.meta.emulated,
            prediction: &prediction,
        };
        let meta = Meta { raw_fingerprint: PREDICTED.to_owned(), ..run.write(trace, dir)? };
        Ok((prediction, meta))
    }

    fn run(
        &self,
        machine: &Machine,
        nodes: &[u32],
        calls: &[Vec<TimedCall>],
    ) -> Result<(Prediction, Times), SimulationError> {
        let mut running = Running::new(self, machine, calls);
        let played = play(machine, nodes, &mut running);
        running.error.take().map_or(Ok(()), Err)?;
        let mut prediction = Prediction::new((running.duration_s(&played), played), machine, nodes);
        prediction.measured_s = Some(seconds(self.meta.end_ns - self.meta.begin_ns));
        prediction.is_of_prediction = self.meta.is_predicted();
        prediction.notes.extend(self.notes.clone());
        prediction.warnings.clone_from(&self.meta.warnings);
        Ok((prediction, running.times))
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
        let calls = &load::all_calls(trace)?;
        let begin_ns = trace.meta().begin_ns;
        let virtual_times = |rank, call: &TimedCall| {
            let times = self.place(rank, [call.start_ns, call.end_ns]);
            let [start_s, end_s] = times.map(|time_s| time_s + seconds(begin_ns));
            let is_init = call.kind == CallKind::Init;
            [if is_init { seconds(call.start_ns.min(begin_ns)) } else { start_s }, end_s]
        };
        let of_rank =
            |rank: usize| calls[rank].iter().map(|call| virtual_times(rank, call)).collect();
        let times = (0..calls.len()).map(of_rank).collect();
        let Self { nodes, prediction, .. } = self;
        let run = PredictedRun {
            machine,
            nodes,
            calls,
            times,
            loads: &[],
            is_cpu_time: true,
            prediction,
        };
        let mut meta = run.write(trace, dir)?;
        meta.warnings.retain(|warning| *warning != Warning::RealTimes);
        Ok(meta)
    }
}

impl Subject for Replay {
    fn ranks(&self) -> u32 {
        self.meta.ranks.len() as u32
    }

    fn play(&self, machine: &Machine, nodes: &[u32]) -> Result<(f64, Played), SimulationError> {
        let mut running = Running::new(self, machine, &[]);
        let played = play(machine, nodes, &mut running);
        running.error.take().map_or(Ok(()), Err)?;
        Ok((running.duration_s(&played), played))
    }
}
