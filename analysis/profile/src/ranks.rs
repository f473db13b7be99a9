//! Each rank's share of time in MPI.

use rankscope_query::seconds;
use rankscope_query::selection::Mask;
use rankscope_trace::{Meta, Rank, RankInfo};
use serde::Serialize;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RankRow {
    pub rank: Rank,
    /// `None` for a rank that left no log.
    pub host: Option<String>,
    pub cpus: String,
    pub threads: u32,
    pub calls: u64,
    /// The part of the run that the rank's log covers, without pauses.
    pub traced_s: f64,
    /// The part of that during which any thread was in a call, start-up and shutdown aside.
    pub mpi_time_s: f64,
    /// The ratio of the two; `None` if nothing was traced.
    pub mpi_share: Option<f64>,
}

pub struct RankTally<'a> {
    mask: &'a Mask,
    from_ns: i64,
    to_ns: i64,
    /// Time before this is counted already, so that overlapping threads count once.
    counted_to_ns: i64,
    calls: u64,
    mpi_ns: i64,
    paused_ns: i64,
    totals_from_ns: Option<i64>,
}

impl<'a> RankTally<'a> {
    pub fn new(meta: &Meta, info: &RankInfo, mask: &'a Mask) -> Self {
        let from_ns = info.from_ns.max(meta.begin_ns);
        let to_ns = if info.has_activity() { info.to_ns.min(meta.end_ns) } else { from_ns };
        Self {
            mask,
            from_ns,
            to_ns,
            counted_to_ns: from_ns,
            calls: 0,
            mpi_ns: 0,
            paused_ns: 0,
            totals_from_ns: info.totals_from_ns,
        }
    }

    /// Totals cannot be cut, so they count only if all of their time is selected.
    pub fn takes_totals(&self) -> bool {
        self.totals_from_ns.is_none_or(|ns| {
            let from_ns = ns.max(self.from_ns);
            self.mask.overlap(from_ns, self.to_ns) == length(from_ns, self.to_ns)
        })
    }

    /// `in_mpi` holds starts and durations, and starts must not decrease.
    pub fn add(&mut self, calls: u64, in_mpi: &[(i64, Option<i64>)]) {
        self.calls = self.calls.saturating_add(calls);
        for &(start_ns, duration_ns) in in_mpi {
            let end_ns = self.clipped_end(start_ns, duration_ns);
            let new_ns = self.mask.overlap(start_ns.max(self.counted_to_ns), end_ns);
            self.mpi_ns = self.mpi_ns.saturating_add(new_ns);
            self.counted_to_ns = self.counted_to_ns.max(end_ns);
        }
    }

    pub fn add_times(&mut self, mpi_ns: i64, paused_ns: i64) {
        self.mpi_ns = self.mpi_ns.saturating_add(mpi_ns);
        self.paused_ns = self.paused_ns.saturating_add(paused_ns);
    }

    pub fn pause(&mut self, start_ns: i64, duration_ns: Option<i64>) {
        if Some(start_ns) == self.totals_from_ns && self.takes_totals() {
            return;
        }
        let end_ns = self.clipped_end(start_ns, duration_ns);
        self.add_times(0, self.mask.overlap(start_ns.max(self.from_ns), end_ns));
    }

    fn clipped_end(&self, start_ns: i64, duration_ns: Option<i64>) -> i64 {
        duration_ns.map_or(self.to_ns, |ns| start_ns.saturating_add(ns).min(self.to_ns))
    }
}

pub fn rows(meta: &Meta, tallies: &[RankTally]) -> Vec<RankRow> {
    let row = |(rank, (info, tally)): (u32, (&RankInfo, &RankTally))| {
        let traced_ns = length(tally.paused_ns, tally.mask.overlap(tally.from_ns, tally.to_ns));
        // A call can go on while another thread has paused the tracer.
        let mpi_ns = tally.mpi_ns.min(traced_ns);
        let host_name = |host: u32| meta.hosts.get(host as usize).map_or("?", |host| &host.name);
        RankRow {
            rank: Rank(rank),
            host: info.host.map(|host| host_name(host).to_owned()),
            cpus: info.cpus.clone(),
            threads: info.threads,
            calls: tally.calls,
            traced_s: seconds(traced_ns),
            mpi_time_s: seconds(mpi_ns),
            mpi_share: (traced_ns > 0).then(|| mpi_ns as f64 / traced_ns as f64),
        }
    };
    (0..).zip(meta.ranks.iter().zip(tallies)).map(row).collect()
}

/// The share of all ranks together.
pub fn overall_share(rows: &[RankRow]) -> Option<f64> {
    let traced_s: f64 = rows.iter().map(|row| row.traced_s).sum();
    (traced_s > 0.0).then(|| rows.iter().map(|row| row.mpi_time_s).sum::<f64>() / traced_s)
}

fn length(start_ns: i64, end_ns: i64) -> i64 {
    end_ns.saturating_sub(start_ns).max(0)
}
