//! What a trace or a pattern would take on a machine, and on variants of it.

use rankscope_text::format::count;
use rankscope_trace::Warning;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::engine::Played;
use crate::error::SimulationError;
use crate::machine::{Machine, Transport};

const FACTORS: [f64; 7] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0];
/// Of `together_in_a_row`: chance decides how often two directions fall into turns.
const TURNS_NOISE: f64 = 0.3;

pub trait Subject: Sync {
    fn ranks(&self) -> u32;
    /// Its time with each rank on that node.
    fn play(&self, machine: &Machine, nodes: &[u32]) -> Result<(f64, Played), SimulationError>;
}

#[derive(Debug, Default, Serialize)]
pub struct Prediction {
    /// `None` for a pattern.
    pub measured_s: Option<f64>,
    /// The trace was itself predicted, and so is `measured_s`.
    #[serde(skip)]
    pub is_of_prediction: bool,
    /// The prediction without the change to a function, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unchanged_s: Option<f64>,
    pub predicted_s: f64,
    /// The least and the greatest.
    pub interval_s: [f64; 2],
    /// What neither the machine file nor a measurement says.
    pub assumed: Vec<String>,
    pub ranks: u32,
    /// Those that have a rank.
    pub nodes: usize,
    /// With those inside collectives.
    pub messages: u64,
    pub sweeps: Vec<Sweep>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    Latency,
    Bandwidth,
    CpuSpeed,
}

#[derive(Debug, Serialize)]
pub struct Sweep {
    pub of: Knob,
    pub factors: Vec<f64>,
    pub predicted_s: Vec<f64>,
}

impl Prediction {
    pub(crate) fn new(
        (predicted_s, played): (f64, Played),
        machine: &Machine,
        nodes: &[u32],
    ) -> Self {
        let Played { messages, buffered, abandoned, .. } = played;
        let mut notes = Vec::new();
        if buffered > 0 {
            notes.push(count(buffered) + " sends would deadlock above this machine's eager limit, and were buffered all the same; see `rankscope check`.");
        }
        if abandoned > 0 {
            notes.push(count(abandoned) + " waits have no end in the trace, and were cut short, so the prediction is too low.");
        }
        let used = FxHashSet::from_iter(nodes).len();
        if machine.link_bandwidth.is_none() && used > 1 && machine.network.wire_s_per_byte() > 0.0 {
            notes.push("Each message has the whole bandwidth, even beside others from the same node; a [topology] table makes them share it.".to_owned());
        }
        let ranks = nodes.len() as u32;
        let of_transports =
            machine.transports(nodes).filter(|(_, transport)| !transport.assumed.is_empty());
        let of_transports = of_transports
            .map(|(table, transport)| format!("[{table}]: {}", transport.assumed.join(", ")));
        let assumed =
            machine.assumed.iter().map(ToString::to_string).chain(of_transports).collect();
        let noise = noise(machine, nodes).into_iter().fold(processor_noise(machine), f64::max);
        let interval_s = [(1.0 - noise).max(0.0), 1.0 + noise].map(|factor| factor * predicted_s);
        Self {
            predicted_s,
            interval_s,
            assumed,
            ranks,
            nodes: used,
            messages,
            notes,
            ..Self::default()
        }
    }

    /// Narrows the interval to what the machine's noise does to this `subject`.
    pub fn try_noise(
        &mut self,
        subject: &dyn Subject,
        machine: &Machine,
    ) -> Result<(), SimulationError> {
        let nodes = &machine.place(subject.ranks())?;
        let mut reach_s = processor_noise(machine) * self.predicted_s;
        if let [latency, per_byte] = noise(machine, nodes)
            && latency + per_byte > 0.0
        {
            let (slower_s, _) =
                subject.play(&machine.scaled(1.0 + latency, 1.0 + per_byte), nodes)?;
            reach_s = reach_s.hypot(slower_s - self.predicted_s);
        }
        if let Some(times) = machine.network.together_in_a_row {
            let mut luckier = machine.clone();
            luckier.network.together_in_a_row = Some(times + TURNS_NOISE);
            reach_s = reach_s.hypot(subject.play(&luckier, nodes)?.0 - self.predicted_s);
        }
        self.interval_s = [(self.predicted_s - reach_s).max(0.0), self.predicted_s + reach_s];
        Ok(())
    }
}

fn noise(machine: &Machine, nodes: &[u32]) -> [f64; 2] {
    let greatest =
        |[a, b]: [f64; 2], (_, own): (_, &Transport)| [a.max(own.noise[0]), b.max(own.noise[1])];
    machine.transports(nodes).fold([0.0; 2], greatest)
}

fn processor_noise(machine: &Machine) -> f64 {
    machine.processor.as_ref().map_or(0.0, |processor| processor.noise)
}

pub fn predict(subject: &dyn Subject, machine: &Machine) -> Result<Prediction, SimulationError> {
    let nodes = machine.place(subject.ranks())?;
    Ok(Prediction::new(subject.play(machine, &nodes)?, machine, &nodes))
}

pub fn sweeps(subject: &dyn Subject, machine: &Machine) -> Result<Vec<Sweep>, SimulationError> {
    /// Each run at the same time needs its own memory.
    const MOST_AT_ONCE: u32 = 1 << 16;
    let nodes = machine.place(subject.ranks())?;
    let sweep = |of| {
        let time_s = |&factor: &f64| {
            let changed = match of {
                Knob::Latency => machine.scaled(factor, 1.0),
                Knob::Bandwidth => machine.scaled(1.0, 1.0 / factor),
                Knob::CpuSpeed => {
                    Machine { cpu_speed: machine.cpu_speed * factor, ..machine.clone() }
                }
            };
            subject.play(&changed, &nodes).map(|(time_s, _)| time_s)
        };
        let together = if subject.ranks() > MOST_AT_ONCE { FACTORS.len() } else { 1 };
        let predicted_s =
            FACTORS.par_iter().with_min_len(together).map(time_s).collect::<Result<_, _>>()?;
        Ok(Sweep { of, factors: FACTORS.into(), predicted_s })
    };
    [Knob::Latency, Knob::Bandwidth, Knob::CpuSpeed].into_iter().map(sweep).collect()
}
