//! Writes a predicted run as a trace: the recorded tables, with new times.

use std::path::Path;

use rankscope_graph::timed_calls::TimedCall;
use rankscope_trace::rows::{
    Call, Collective, DeviceEvent, FrameKind, Io, Message, Partner, Region, Sample, ThreadState,
};
use rankscope_trace::{
    CallTree, ClockFit, Ending, Host, Meta, Rank, Trace, TraceError, TraceWriter, Warning,
};
use rustc_hash::FxHashMap;

use super::clocks::{Clocks, ns};
use super::program::Times;
use crate::machine::Machine;
use crate::prediction::Prediction;

pub struct PredictedRun<'a> {
    pub machine: &'a Machine,
    pub nodes: &'a [u32],
    /// By rank, as recorded.
    pub calls: &'a [Vec<TimedCall>],
    pub times: Times,
    /// By rank: what its computation was multiplied by, apart from the machine's speed. May be empty.
    pub loads: &'a [f64],
    /// The computation is CPU time, and not the recorded time between calls.
    pub is_cpu_time: bool,
    pub prediction: &'a Prediction,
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
                send_init_call: link(src, old.send_init_call),
                recv_init_call: link(dst, old.recv_init_call),
                probe_call: link(dst, old.probe_call),
                ..old
            })
        })?;
        out.collectives.copy(trace, |old @ Collective { rank, call, done_call, .. }| {
            Some(Collective { call: number(rank, call), done_call: link(rank, done_call), ..old })
        })?;
        out.partners.copy(trace, |old| Some(Partner { call: link(old.rank, old.call), ..old }))?;
        out.regions.copy(trace, self.region_mover(trace))?;
        out.io.copy(trace, self.io_mover(trace))?;
        let mut clocks = self.clocks(trace);
        // All follow one thread, so that they keep their order.
        out.device.copy(trace, |old| {
            let map = clocks.of(old.rank, 0)?;
            let start_ns = map.at(old.start_ns);
            Some(DeviceEvent { start_ns, duration_ns: map.at(old.end_ns()) - start_ns, ..old })
        })?;
        let lacks_samples = self.move_samples(trace, &mut out)?;
        out.states.leave_empty();
        out.cpu_waits.leave_empty();
        out.pending.leave_empty();
        out.totals.leave_empty();
        out.window_calls.leave_empty();
        out.window_accesses.leave_empty();
        out.misuses.leave_empty();
        out.unfreed.leave_empty();
        out.copy_rest(trace)?;
        let mut meta = self.describe(trace.meta());
        let blocked = if self.is_cpu_time { " and those of blocked threads" } else { "" };
        let note = format!("The samples inside MPI calls{blocked} are left out.");
        meta.warnings.extend(lacks_samples.then_some(Warning::Assumption(note)));
        out.finish(&mut meta.rows)?;
        Ok(meta)
    }

    /// Returns whether it has left any out.
    fn move_samples(&self, trace: &Trace, out: &mut TraceWriter) -> Result<bool, TraceError> {
        let (tree, mut clocks) = (CallTree::of(trace)?, self.clocks(trace));
        let run_ns = trace.meta().begin_ns..=trace.meta().end_ns;
        let mut has_left_out = false;
        out.samples.copy(trace, |old @ Sample { rank, thread, time_ns, .. }| {
            // A call's new length says nothing of how many samples would fall into it.
            let in_mpi = tree.get(old.frame).is_some_and(|frame| frame.kind == FrameKind::Mpi);
            if in_mpi || (self.is_cpu_time && old.state == ThreadState::Blocked) {
                has_left_out = true;
                return None;
            }
            let load = self.loads.get(rank.index()).unwrap_or(&1.0);
            let scale = if run_ns.contains(&time_ns) { load / self.machine.cpu_speed } else { 1.0 };
            let duration_ns = (old.duration_ns as f64 * scale).round() as i64;
            Some(Sample { time_ns: clocks.of(rank, thread)?.at(time_ns), duration_ns, ..old })
        })?;
        Ok(has_left_out)
    }

    fn clocks(&self, trace: &Trace) -> Clocks<'_> {
        Clocks::new(self.calls, &self.times, trace.meta().begin_ns)
    }

    fn region_mover(&self, trace: &Trace) -> impl FnMut(Region) -> Option<Region> {
        let mut clocks = self.clocks(trace);
        move |old| {
            let is_flush = old.name == Region::FLUSH && old.kind == Region::TRACER;
            let calls = self.calls.get(old.rank.index()).filter(|_| !is_flush)?;
            // Every OpenMP team follows the thread that makes the rank's first call.
            let thread =
                if old.kind == Region::OPENMP { calls.first()?.thread } else { old.thread };
            let map = clocks.of(old.rank, thread)?;
            let start_ns = map.at(old.start_ns);
            let duration_ns = old.end_ns().map(|end_ns| map.at(end_ns) - start_ns);
            Some(Region { start_ns, duration_ns, ..old })
        }
    }

    fn io_mover(&self, trace: &Trace) -> impl FnMut(Io) -> Option<Io> {
        let mut clocks = self.clocks(trace);
        move |old| {
            let map = clocks.of(old.rank, old.thread)?;
            let start_ns = map.at(old.start_ns);
            let length_ns = map.at(old.end_ns()) - start_ns;
            // A folded run keeps the share of its span that it spent inside.
            let share = old.span_ns.map_or(1.0, |ns| old.duration_ns as f64 / ns.max(1) as f64);
            let duration_ns = (length_ns as f64 * share) as i64;
            Some(Io { start_ns, duration_ns, span_ns: old.span_ns.and(Some(length_ns)), ..old })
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
            info.last_samples.clear();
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
