//! The POP efficiencies. Useful time is time outside MPI and OpenMP.

use serde::{Deserialize, Serialize};

use crate::facts::Facts;

const PROCESSORS: &str = "processors";

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    pub parallel: f64,
    /// The run time without waits for a processor, over the real one.
    pub processors: f64,
    pub load_balance: f64,
    pub communication: f64,
    pub serialisation: f64,
    pub transfer: f64,
}

impl Efficiency {
    /// `None` without any useful time.
    pub(crate) fn of(facts: &Facts) -> Option<Self> {
        let useful = || facts.selected_tracks().map(|track| facts.useful_ns(track) as f64);
        let most = useful().reduce(f64::max).filter(|&ns| ns > 0.0)?;
        let mean = useful().sum::<f64>() / facts.selected.len() as f64;
        let runtime = (facts.runtime_ns as f64).max(most);
        let ideal = (facts.ideal_ns as f64).clamp(most, runtime);
        let processors =
            facts.retiming.map_or(1.0, |real| (runtime / real.real_runtime_ns as f64).min(1.0));
        Some(Self {
            parallel: processors * mean / runtime,
            processors,
            load_balance: mean / most,
            communication: most / runtime,
            serialisation: most / ideal,
            transfer: ideal / runtime,
        })
    }

    /// Without `processors`, if nothing was taken out for them.
    pub fn rows_that_apply(&self) -> impl Iterator<Item = (&'static str, usize, f64)> + use<> {
        self.rows().into_iter().filter(|&(name, _, value)| name != PROCESSORS || value < 1.0)
    }

    /// Each with its name and its depth in the hierarchy: an efficiency is the product of its children.
    pub fn rows(&self) -> [(&'static str, usize, f64); 6] {
        [
            ("parallel", 0, self.parallel),
            (PROCESSORS, 1, self.processors),
            ("load balance", 1, self.load_balance),
            ("communication", 1, self.communication),
            ("serialisation", 2, self.serialisation),
            ("transfer", 2, self.transfer),
        ]
    }
}
