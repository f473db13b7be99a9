//! Puts every host on one clock.
//!
//! All processes of a host share one map from ticks to nanoseconds, so times within a host are
//! exact. Hosts start out at their wall clocks, and are then fitted to the [`Bounds`] that
//! messages and collectives give.

mod bounds;
mod fit;
mod line;

pub use bounds::Bounds;
use fit::{Correction, RESOLUTION_NS};
use rankscope_trace::ClockFit;
use rustc_hash::FxHashMap;

use crate::logs::ProcessLog;
use crate::ranks::Numbering;

#[derive(Clone)]
pub struct HostClock {
    /// A rank on this host, whose log describes it.
    pub first_rank: usize,
    first_ticks: u64,
    first_unix_ns: u64,
    ns_per_tick: f64,
    /// From the first ticks to the last sign of life.
    span_ns: f64,
    correction: Correction,
    pub fit: ClockFit,
}

impl HostClock {
    fn of(ranks: &[(usize, &ProcessLog)]) -> Self {
        let (first_rank, mut earliest) = ranks[0];
        let (mut ticks, mut ns, mut last_ticks) = (0, 0, 0);
        for &(_, log) in ranks {
            let (start, end) = (&log.process.anchor, log.last_anchor());
            if start.ticks < earliest.process.anchor.ticks {
                earliest = log;
            }
            if end.ticks.saturating_sub(start.ticks) > ticks {
                (ticks, ns) =
                    (end.ticks - start.ticks, end.monotonic_ns.saturating_sub(start.monotonic_ns));
            }
            last_ticks = last_ticks.max(end.ticks);
        }
        let counts_cycles = earliest.process.cycle_counter && ticks > 0;
        let ns_per_tick = if counts_cycles { ns as f64 / ticks as f64 } else { 1.0 };
        let first_ticks = earliest.process.anchor.ticks;
        let span_ns = (last_ticks.saturating_sub(first_ticks) as f64 * ns_per_tick).max(1.0);
        let first_unix_ns = earliest.process.unix_ns;
        let correction = Correction::default();
        let fit = ClockFit { uncertainty_ns: Some(0), ..ClockFit::default() };
        Self { first_rank, first_ticks, first_unix_ns, ns_per_tick, span_ns, correction, fit }
    }

    #[inline]
    fn local_ns(&self, ticks: u64) -> f64 {
        ticks.saturating_sub(self.first_ticks) as i64 as f64 * self.ns_per_tick
    }

    /// The time in the trace. Before [`Clocks::align`], it counts from this host's own start.
    #[inline]
    pub fn ns(&self, ticks: u64) -> i64 {
        let local = self.local_ns(ticks);
        (local + self.correction.at(local)) as i64 / RESOLUTION_NS * RESOLUTION_NS
    }

    pub fn wall_ns(&self, ticks: u64) -> i128 {
        i128::from(self.first_unix_ns) + self.local_ns(ticks) as i128
    }

    pub fn length_ns(&self, ticks: u64) -> f64 {
        ticks as f64 * self.ns_per_tick
    }
}

#[derive(Clone)]
pub struct Clocks {
    /// The first is the reference.
    pub hosts: Vec<HostClock>,
    /// By rank; 0 where the log is missing.
    host_of: Vec<usize>,
    /// The first host's wall clock at time zero.
    pub start_unix_ns: i64,
}

impl Clocks {
    pub fn unaligned(numbering: &Numbering) -> Self {
        let (mut indexes, mut ranks_by_host) = (FxHashMap::default(), Vec::new());
        let mut host_of = vec![0; numbering.logs.len()];
        for (rank, log) in numbering.traced() {
            let key = (&log.process.host, &log.process.boot_id, log.process.cycle_counter);
            host_of[rank] = *indexes.entry(key).or_insert_with(|| {
                ranks_by_host.push(Vec::new());
                ranks_by_host.len() - 1
            });
            ranks_by_host[host_of[rank]].push((rank, log));
        }
        let hosts: Vec<_> = ranks_by_host.iter().map(|ranks| HostClock::of(ranks)).collect();
        Self { start_unix_ns: hosts[0].first_unix_ns as i64, hosts, host_of }
    }

    #[inline]
    pub fn host_of(&self, rank: usize) -> usize {
        self.host_of[rank]
    }

    pub fn of_rank(&self, rank: usize) -> &HostClock {
        &self.hosts[self.host_of[rank]]
    }

    pub fn empty_bounds(&self) -> Bounds {
        Bounds::new(self.hosts.iter().map(|host| host.span_ns).collect())
    }

    pub fn align(&mut self, bounds: Bounds) {
        let reference = i128::from(self.hosts[0].first_unix_ns);
        let after_reference =
            |host: &HostClock| (i128::from(host.first_unix_ns) - reference) as f64;
        let by_wall = Vec::from_iter(self.hosts.iter().map(after_reference));
        let fitted = fit::fit(&bounds.spans(), &by_wall, &bounds.into_constraints());
        let zero = fitted.iter().map(|host| host.correction.at(0.0)).fold(0.0, f64::min).floor();
        self.start_unix_ns += zero as i64;
        for ((host, mut fitted), by_wall) in self.hosts.iter_mut().zip(fitted).zip(by_wall) {
            let (start, rate) = (fitted.correction.at(0.0), fitted.correction.mean_slope());
            let drift = 1.0 / (1.0 + rate) - 1.0;
            let offset_ns = (by_wall - start + (zero - start) * drift).round() as i64;
            let uncertainty_ns = fitted.uncertainty_ns.map(|ns| ns.ceil() as i64);
            host.fit = ClockFit { offset_ns, drift_ppm: drift * 1e6, uncertainty_ns };
            fitted.correction.shift(-zero);
            host.correction = fitted.correction;
        }
    }
}
