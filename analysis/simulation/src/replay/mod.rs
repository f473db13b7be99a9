//! A trace as a program: each thread's blocks of computation, and what each call begins and ends.

mod clocks;
mod load;
mod output;
mod program;
mod what_if;

use std::path::Path;

use rankscope_graph::timed_calls::{CallKind, TimedCall};
use rankscope_outputs::trace_folder::PREDICTED;
use rankscope_query::seconds;
use rankscope_trace::{Meta, Trace, Warning};

pub use self::load::Replay;
use self::output::PredictedRun;
use self::program::{Running, Times};
use crate::engine::Played;
use crate::error::SimulationError;
use crate::live::Simulated;
use crate::machine::Machine;
use crate::prediction::{Prediction, Subject};

impl Replay {
    pub fn predict(&self, machine: &Machine) -> Result<Prediction, SimulationError> {
        Ok(self.run(machine, &machine.place(self.ranks())?, &[])?.0)
    }

    /// What the replay of the recorded run on its `own` machine misses of the real time. 0 if they cannot be compared.
    pub fn error_s(&self, own: &Machine) -> Result<f64, SimulationError> {
        Ok(if self.is_comparable { self.measured_s() - self.as_recorded_s(own)? } else { 0.0 })
    }

    fn measured_s(&self) -> f64 {
        seconds(self.meta.end_ns - self.meta.begin_ns)
    }

    fn as_recorded_s(&self, machine: &Machine) -> Result<f64, SimulationError> {
        let nodes = &machine.place(self.ranks())?;
        let mut running = Running::new(self, machine, nodes, &[]);
        running.is_as_recorded = true;
        Ok(running.play()?.0)
    }

    /// Adds to the interval the replay's [error](Self::error_s), and the chance in the samples. If the
    /// prediction is for the recording machine, the error is known to hold, and goes into the time itself.
    pub fn add_doubts(
        &self,
        prediction: &mut Prediction,
        machine: &Machine,
        error_s: f64,
        is_own: bool,
    ) -> Result<(), SimulationError> {
        let Prediction { predicted_s, unchanged_s, interval_s: [least_s, most_s], .. } = prediction;
        let before_s = || match is_own && self.is_comparable {
            // The error comes from this very replay.
            true => Ok(self.measured_s() - error_s),
            false => self.as_recorded_s(machine),
        };
        let before_s = (self.change_noise > 0.0).then(before_s).transpose()?;
        let gain_s = before_s.map_or(0.0, |before_s| before_s - *predicted_s);
        let chance_s = 2.0 * self.change_noise * gain_s.abs();
        *least_s = (*least_s + error_s.min(0.0) - chance_s).max(0.0);
        *most_s += error_s.max(0.0) + chance_s;
        let corrected = |time_s: f64| (time_s + if is_own { error_s } else { 0.0 }).max(0.0);
        (*predicted_s, *unchanged_s) = (corrected(*predicted_s), before_s.map(corrected));
        Ok(())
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
        let mut running = Running::new(self, machine, nodes, calls);
        let mut prediction = Prediction::new(running.play()?, machine, nodes);
        prediction.measured_s = Some(self.measured_s());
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
        Running::new(self, machine, nodes, &[]).play()
    }
}
