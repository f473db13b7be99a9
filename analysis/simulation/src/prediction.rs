//! What a trace or a pattern would take on a machine, and on variants of it.

use rankscope_text::format::count;
use rankscope_trace::Warning;
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::engine::Played;
use crate::error::SimulationError;
use crate::machine::Machine;

const FACTORS: [f64; 7] = [0.125, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0];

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
    pub predicted_s: f64,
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
        let wire_s = machine.network.wire_share()
            * machine.network.curve.law(u64::MAX).seconds_per_byte.base;
        if machine.link_bandwidth.is_none() && used > 1 && wire_s > 0.0 {
            notes.push("Each message has the whole bandwidth, even beside others from the same node; a [topology] table makes them share it.".to_owned());
        }
        let ranks = nodes.len() as u32;
        Self { predicted_s, ranks, nodes: used, messages, notes, ..Self::default() }
    }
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
