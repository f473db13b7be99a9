//! What explains a stretch of computation.

use rankscope_trace::view;
use serde::Serialize;

view! {
    /// Measured over the computation before a call. Each is `None` unless it was recorded.
    #[derive(Serialize)]
    pub Counters of calls {
        #[serde(skip_serializing_if = "Option::is_none")]
        cpu_ns,
        #[serde(skip_serializing_if = "Option::is_none")]
        context_switches,
        #[serde(skip_serializing_if = "Option::is_none")]
        instructions,
        #[serde(skip_serializing_if = "Option::is_none")]
        cycles,
    }
}

impl Counters {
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
