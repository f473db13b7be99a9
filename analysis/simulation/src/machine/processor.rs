//! How fast a machine computes, and what that means for a run that was recorded on another.

use itertools::Itertools;
use rankscope_trace::Meta;
use serde::Serialize;

use super::Machine;

/// Each rate is one rank's: alone on its node, and with `busy_ranks` at work there.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Processor {
    /// Where it was measured.
    pub hosts: Vec<String>,
    pub busy_ranks: u32,
    pub operations_per_s: [f64; 2],
    pub memory_bytes_per_s: [f64; 2],
    /// How far the time of a computation may be off, as a share.
    pub noise: f64,
}

impl Processor {
    /// Of operations and of memory. More ranks than were measured count as those.
    fn rates(&self, ranks: u32) -> [f64; 2] {
        let (ranks, most) =
            (f64::from(ranks.clamp(1, self.busy_ranks)), f64::from(self.busy_ranks));
        let ([alone, busy], [memory_alone, memory_busy]) =
            (self.operations_per_s, self.memory_bytes_per_s);
        // The ranks share the memory's bandwidth once it is used up.
        [
            alone + (busy - alone) * (ranks - 1.0) / (most - 1.0).max(1.0),
            memory_alone.min(memory_busy * most / ranks),
        ]
    }
}

impl Machine {
    pub(super) const CPU_SPEED: &str = "CPU speed";

    /// With a `cpu_speed` for this run, if the file gives none, and both processors are known.
    pub fn for_run(self, meta: &Meta, recorded_on: Option<&Self>) -> Self {
        let hosts = Vec::from_iter(meta.hosts.iter().map(|host| host.name.as_str()));
        let on_hosts = meta.ranks.iter().filter_map(|rank| rank.host).sorted().dedup_with_count();
        let on_a_host = on_hosts.map(|(ranks, _)| ranks as u32).max().unwrap_or(1);
        self.for_ranks(&hosts, [on_a_host, meta.ranks.len() as u32], recorded_on)
    }

    /// The same for a run that will keep all processors of this host busy.
    pub fn for_host(self, name: &str, recorded_on: Option<&Self>) -> Self {
        self.for_ranks(&[name], [u32::MAX; 2], recorded_on)
    }

    fn for_ranks(
        mut self,
        hosts: &[&str],
        [on_a_host, ranks]: [u32; 2],
        recorded_on: Option<&Self>,
    ) -> Self {
        let Some(target) =
            self.processor.as_mut().filter(|_| self.assumed.contains(&Self::CPU_SPEED))
        else {
            return self;
        };
        let is_same = target.hosts.iter().any(|name| hosts.contains(&name.as_str()));
        let other = recorded_on.and_then(|machine| machine.processor.as_ref());
        let Some(own) = other.or(is_same.then_some(&*target)) else { return self };
        let (before, after) = (own.rates(on_a_host), target.rates(self.cores_per_node.min(ranks)));
        // A program lies somewhere between one that only calculates and one that only waits for memory.
        let [of_operations, of_memory] = [0, 1].map(|at| after[at] / before[at]);
        self.cpu_speed = (of_operations * of_memory).sqrt();
        target.noise += of_operations.max(of_memory) / self.cpu_speed - 1.0;
        self.assumed.retain(|&key| key != Self::CPU_SPEED);
        self
    }
}
