//! Writes a predicted run as a trace: the recorded tables, with new times.

use std::path::Path;

use rankscope_graph::memory::{CallKind, TimedCall};
use rankscope_trace::rows::{Call, Collective, Message, Partner, Region};
use rankscope_trace::{
    ClockFit, Ending, Host, Meta, Rank, Trace, TraceError, TraceWriter, Warning,
};
use rustc_hash::FxHashMap;

use super::program::Times;
use crate::machine::Machine;
use crate::prediction::Prediction;

pub struct PredictedRun<'a> {
    pub machine: &'a Machine,
    pub nodes: &'a [u32],
    /// By rank, as recorded.
    pub calls: &'a [Vec<TimedCall>],
    pub times: Times,
    pub prediction: &'a Prediction,
}

fn ns(seconds: f64) -> i64 {
    (seconds * 1e9).round().min(1e18) as i64
}

/// One thread's moments, each as recorded and as predicted.
struct TimeMap(Vec<(i64, i64)>);

impl TimeMap {
    /// Linear in between, and a plain shift outside.
    fn at(&self, old_ns: i64) -> i64 {
        let (before, after) = self.0.split_at(self.0.partition_point(|&(old, _)| old <= old_ns));
        match (before.last(), after.first()) {
            (Some(a), Some(b)) => {
                a.1 + ((old_ns - a.0) as f64 * (b.1 - a.1) as f64 / (b.0 - a.0) as f64) as i64
            }
            (Some(a), None) => a.1.saturating_add(old_ns - a.0),
            (None, Some(b)) => old_ns.min(b.1),
            (None, None) => old_ns,
        }
    }
}

impl PredictedRun<'_> {
    /// Returns the description of the tables.
    pub fn write(&self, trace: &Trace, dir: &Path) -> Result<Meta, TraceError> {
        // Calls are numbered by their start, which may change among a rank's threads.
        let numbers: Vec<_> = self.times.iter().map(|times| new_numbers(times)).collect();
        let number = |rank: Rank, call: u64| {
            let new = numbers.get(rank.index()).and_then(|numbers| numbers.get(call as usize));
            new.map_or(call, |&new| new.into())
        };
        let link = |rank, call: Option<u64>| call.map(|call| number(rank, call));
        let time = |rank: Rank, call: Option<u64>| {
            Some(self.times.get(rank.index())?.get(call? as usize)?.map(ns))
        };

        let mut out = TraceWriter::new(dir, 0);
        let mut unsorted = Vec::<Call>::new();
        let mut flush = |calls: &mut Vec<Call>| {
            calls.sort_by_key(|call| call.call);
            out.calls.extend(calls.drain(..));
        };
        trace.table::<Call>()?.for_each(|&old| {
            let Some([start_ns, end_ns]) = time(old.rank, Some(old.call)) else { return };
            if unsorted
                .last()
                .is_some_and(|last| last.rank != old.rank || numbers[old.rank.index()].is_empty())
            {
                flush(&mut unsorted);
            }
            let [duration_ns, span_ns] =
                [old.duration_ns, old.span_ns].map(|ns| ns.and(Some(end_ns - start_ns)));
            let call = number(old.rank, old.call);
            unsorted.push(Call {
                call,
                start_ns,
                duration_ns,
                span_ns,
                cpu_ns: None,
                context_switches: None,
                ..old
            });
        })?;
        flush(&mut unsorted);
        out.messages.copy(trace, |old @ Message { src, dst, .. }| {
            Some(Message {
                send_ns: time(src, old.send_call)?[0],
                recv_ns: time(dst, old.recv_done_call).map(|[_, end_ns]| end_ns),
                send_call: link(src, old.send_call),
                send_done_call: link(src, old.send_done_call),
                recv_call: link(dst, old.recv_call),
                recv_done_call: link(dst, old.recv_done_call),
                probe_call: link(dst, old.probe_call),
                ..old
            })
        })?;
        out.collectives.copy(trace, |old @ Collective { rank, call, done_call, .. }| {
            Some(Collective { call: number(rank, call), done_call: link(rank, done_call), ..old })
        })?;
        out.partners.copy(trace, |old| Some(Partner { call: link(old.rank, old.call), ..old }))?;
        out.regions.copy(trace, self.region_mover())?;
        out.states.leave_empty();
        out.cpu_waits.leave_empty();
        out.pending.leave_empty();
        out.totals.leave_empty();
        out.copy_rest(trace)?;
        let mut meta = self.describe(trace.meta());
        out.finish(&mut meta.rows)?;
        Ok(meta)
    }

    fn time_map(&self, rank: Rank, thread: u32) -> TimeMap {
        let moments = (self.calls[rank.index()].iter().zip(&self.times[rank.index()]))
            .filter(|(call, _)| call.thread == thread && call.kind != CallKind::Nested)
            .flat_map(|(call, new)| [(call.start_ns, ns(new[0])), (call.end_ns, ns(new[1]))]);
        TimeMap(moments.collect())
    }

    fn region_mover(&self) -> impl FnMut(Region) -> Option<Region> {
        let mut maps = FxHashMap::default();
        let mut last_rank = None;
        move |old| {
            let is_flush = old.name == Region::FLUSH && old.kind == Region::TRACER;
            let calls = self.calls.get(old.rank.index()).filter(|_| !is_flush)?;
            if last_rank.replace(old.rank) != Some(old.rank) {
                maps.clear();
            }
            // A thread without calls, and so every OpenMP team, follows the rank's first.
            let thread =
                if old.kind == Region::OPENMP { calls.first()?.thread } else { old.thread };
            let map = maps.entry(thread).or_insert_with(|| {
                let own = self.time_map(old.rank, thread);
                if own.0.is_empty() { self.time_map(old.rank, 0) } else { own }
            });
            let start_ns = map.at(old.start_ns);
            let duration_ns =
                old.duration_ns.map(|ns| map.at(old.start_ns.saturating_add(ns)) - start_ns);
            Some(Region { start_ns, duration_ns, ..old })
        }
    }

    fn describe(&self, recorded: &Meta) -> Meta {
        let mut meta = Meta { hosts: Vec::new(), rows: Default::default(), ..recorded.clone() };
        let mut hosts = FxHashMap::default();
        let ranks = meta.ranks.iter_mut().zip(self.nodes.iter().zip(&self.times));
        for (info, (node, times)) in ranks.filter(|(info, _)| info.host.is_some()) {
            info.host = Some(*hosts.entry(node).or_insert_with(|| {
                let clock = ClockFit { uncertainty_ns: Some(0), ..ClockFit::default() };
                meta.hosts.push(Host { name: format!("node {node}"), clock, ..Host::default() });
                meta.hosts.len() as u32 - 1
            }));
            info.from_ns = info.from_ns.min(recorded.begin_ns);
            info.to_ns =
                times.iter().map(|&[_, end_s]| ns(end_s)).fold(recorded.begin_ns, i64::max);
            (info.cpus, info.cpu_load, info.processors) = Default::default();
            info.ending = if info.complete { info.ending } else { Ending::Unknown };
        }
        meta.end_ns = meta.begin_ns + ns(self.prediction.predicted_s);
        meta.last_ns = meta.ranks.iter().map(|info| info.to_ns).fold(meta.end_ns, i64::max);
        meta.warnings.push(Warning::Predicted { machine: self.machine.path.display().to_string() });
        meta.warnings.extend(self.prediction.notes.iter().cloned().map(Warning::Assumption));
        Meta { emulated: false, derived_states: false, raw_fingerprint: String::new(), ..meta }
    }
}

/// Empty if they stay.
fn new_numbers(times: &[[f64; 2]]) -> Vec<u32> {
    if times.is_sorted_by_key(|[start_s, _]| start_s) {
        return Vec::new();
    }
    let mut order = Vec::from_iter(0..times.len() as u32);
    order.sort_by(|&a, &b| times[a as usize][0].total_cmp(&times[b as usize][0]));
    let mut numbers = order.clone();
    (0..).zip(order).for_each(|(new, old)| numbers[old as usize] = new);
    numbers
}
