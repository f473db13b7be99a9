//! What explains a stretch of computation.

use rankscope_trace::rows::Call;
use serde::Serialize;

/// Measured over the computation before a call. Each is `None` unless it was recorded.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Counters {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_switches: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cycles: Option<u64>,
}

impl Counters {
    pub fn before(call: &Call) -> Self {
        let &Call { cpu_ns, context_switches, instructions, cycles, .. } = call;
        Self { cpu_ns, context_switches, instructions, cycles }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn add(&mut self, other: Self) {
        let add = |sum: &mut Option<u64>, part: Option<u64>| {
            if let Some(part) = part {
                *sum = Some(sum.unwrap_or(0).saturating_add(part));
            }
        };
        add(&mut self.cpu_ns, other.cpu_ns);
        add(&mut self.context_switches, other.context_switches);
        add(&mut self.instructions, other.instructions);
        add(&mut self.cycles, other.cycles);
    }
}
