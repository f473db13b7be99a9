//! Writes a predicted run as a trace: the recorded tables, with new times.

use std::collections::BTreeMap;
use std::path::Path;

use rankscope_trace::rows::{
    Call, Collective, Members, Message, Object, Partner, Pending, Region, SiteFrame, State,
};
use rankscope_trace::{ClockFit, Host, Meta, Rank, Row, TableWriter, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::{Kind, Replay, Times};
use crate::{Machine, Prediction};

fn ns(seconds: f64) -> i64 {
    (seconds * 1e9).round().min(1e18) as i64
}

/// One thread's moments, each as recorded and as predicted.
struct Warp(Vec<(i64, i64)>);

impl Warp {
    fn of(replay: &Replay, times: &Times, rank: Rank, thread: u32) -> Self {
        let calls = replay.ranks[rank.index()].blocks.iter().zip(&times[rank.index()]);
        let own = calls.filter(|(it, _)| it.thread == thread && it.kind != Kind::Nested);
        Self(
            own.flat_map(|(it, new)| [(it.start_ns, ns(new[0])), (it.end_ns, ns(new[1]))])
                .collect(),
        )
    }

    /// Linear in between, and a plain shift outside.
    fn at(&self, old_ns: i64) -> i64 {
        let next = self.0.partition_point(|it| it.0 <= old_ns);
        match (next.checked_sub(1).map(|it| self.0[it]), self.0.get(next)) {
            (Some(a), Some(b)) => {
                a.1 + ((old_ns - a.0) as f64 * (b.1 - a.1) as f64 / (b.0 - a.0) as f64) as i64
            }
            (Some(a), None) => a.1.saturating_add(old_ns - a.0),
            (None, Some(b)) => old_ns.min(b.1),
            (None, None) => old_ns,
        }
    }
}

struct Copier<'a> {
    trace: &'a Trace,
    dir: &'a Path,
    rows: BTreeMap<String, u64>,
}

impl Copier<'_> {
    fn table<R: Row>(&mut self, mut change: impl FnMut(R) -> Option<R>) -> Result<(), TraceError> {
        let (table, mut writer) = (self.trace.table::<R>()?, TableWriter::create(self.dir, 0)?);
        for chunk in table.chunks() {
            table
                .read_chunk(chunk, None)?
                .into_iter()
                .filter_map(&mut change)
                .try_for_each(|row| writer.push(row))?;
        }
        self.rows.insert(R::TABLE.to_owned(), writer.finish()?);
        Ok(())
    }
}

pub fn write(
    replay: &Replay,
    trace: &Trace,
    (machine, nodes): (&Machine, &[u32]),
    (times, prediction): (&Times, &Prediction),
    dir: &Path,
) -> Result<Meta, TraceError> {
    // Calls are numbered by their start, which may change among a rank's threads.
    let numbers: Vec<_> = times.iter().map(|times| new_numbers(times)).collect();
    let time =
        |rank: Rank, call: Option<u64>| Some(times.get(rank.index())?.get(call? as usize)?.map(ns));
    let number = |rank: Rank, call: u64| {
        numbers.get(rank.index()).and_then(|it| it.get(call as usize)).map_or(call, |&it| it.into())
    };
    let mut copier = Copier { trace, dir, rows: BTreeMap::new() };
    let (mut writer, mut calls) = (TableWriter::create(dir, 0)?, Vec::<Call>::new());
    let mut flush = |calls: &mut Vec<Call>| {
        calls.sort_by_key(|it| it.call);
        calls.drain(..).try_for_each(|call| writer.push(call))
    };
    let table = trace.table::<Call>()?;
    for chunk in table.chunks() {
        for old in table.read_chunk(chunk, None)? {
            let Some([start_ns, end_ns]) = time(old.rank, Some(old.call)) else { continue };
            if calls
                .last()
                .is_some_and(|it| it.rank != old.rank || numbers[it.rank.index()].is_empty())
            {
                flush(&mut calls)?;
            }
            let (call, length) = (number(old.rank, old.call), |_| end_ns - start_ns);
            calls.push(Call {
                call,
                start_ns,
                duration_ns: old.duration_ns.map(length),
                span_ns: old.span_ns.map(length),
                cpu_ns: None,
                context_switches: None,
                ..old
            });
        }
    }
    flush(&mut calls)?;
    copier.rows.insert(Call::TABLE.to_owned(), writer.finish()?);
    copier.table(|it: Message| {
        let link = |rank, call: Option<u64>| call.map(|call| number(rank, call));
        Some(Message {
            send_ns: time(it.src, it.send_call)?[0],
            recv_ns: time(it.dst, it.recv_done_call).map(|it| it[1]),
            send_call: link(it.src, it.send_call),
            send_done_call: link(it.src, it.send_done_call),
            recv_call: link(it.dst, it.recv_call),
            recv_done_call: link(it.dst, it.recv_done_call),
            probe_call: link(it.dst, it.probe_call),
            ..it
        })
    })?;
    copier.table(|it: Collective| {
        Some(Collective {
            call: number(it.rank, it.call),
            done_call: it.done_call.map(|call| number(it.rank, call)),
            ..it
        })
    })?;
    copier.table(|it: Partner| {
        Some(Partner { call: it.call.map(|call| number(it.rank, call)), ..it })
    })?;
    let (mut warps, mut warped) = (FxHashMap::default(), None);
    copier.table(|it: Region| {
        let script = replay
            .ranks
            .get(it.rank.index())
            .filter(|_| it.name != Region::FLUSH || it.kind != Region::TRACER)?;
        if warped.replace(it.rank) != Some(it.rank) {
            warps.clear();
        }
        // A thread without calls, and so every OpenMP team, follows the rank's first.
        let own = |thread| Warp::of(replay, times, it.rank, thread);
        let thread =
            if it.kind == Region::OPENMP { script.blocks.first()?.thread } else { it.thread };
        let warp = warps.entry(thread).or_insert_with(|| {
            Some(own(thread)).filter(|it| !it.0.is_empty()).unwrap_or_else(|| own(0))
        });
        let start_ns = warp.at(it.start_ns);
        Some(Region {
            start_ns,
            duration_ns: it
                .duration_ns
                .map(|ns| warp.at(it.start_ns.saturating_add(ns)) - start_ns),
            ..it
        })
    })?;
    copier.table(|_: State| None)?;
    copier.table(|_: Pending| None)?;
    copier.table::<SiteFrame>(Some)?;
    copier.table::<Members>(Some)?;
    copier.table::<Object>(Some)?;
    Ok(Meta { rows: copier.rows, ..describe(&replay.meta, (machine, nodes), times, prediction) })
}

/// Empty if they stay.
fn new_numbers(times: &[[f64; 2]]) -> Vec<u32> {
    if times.is_sorted_by_key(|it| it[0]) {
        return Vec::new();
    }
    let mut order = Vec::from_iter(0..times.len() as u32);
    order.sort_by(|&a, &b| times[a as usize][0].total_cmp(&times[b as usize][0]));
    let mut numbers = order.clone();
    (0..).zip(order).for_each(|(new, old)| numbers[old as usize] = new);
    numbers
}

fn describe(
    recorded: &Meta,
    (machine, nodes): (&Machine, &[u32]),
    times: &Times,
    prediction: &Prediction,
) -> Meta {
    let (mut meta, mut hosts) =
        (Meta { hosts: Vec::new(), ..recorded.clone() }, FxHashMap::default());
    for ((info, node), times) in
        meta.ranks.iter_mut().zip(nodes).zip(times).filter(|it| it.0.0.host.is_some())
    {
        info.host = Some(*hosts.entry(node).or_insert_with(|| {
            meta.hosts.push(Host {
                name: format!("node {node}"),
                clock: ClockFit { uncertainty_ns: Some(0), ..ClockFit::default() },
                ..Host::default()
            });
            meta.hosts.len() as u32 - 1
        }));
        info.from_ns = info.from_ns.min(recorded.begin_ns);
        info.to_ns = times.iter().map(|it| ns(it[1])).fold(recorded.begin_ns, i64::max);
        (info.cpus, info.cpu_load) = (String::new(), None);
        info.ending = if info.complete { info.ending } else { rankscope_trace::Ending::Unknown };
    }
    meta.end_ns = meta.begin_ns + ns(prediction.predicted_s);
    meta.last_ns = meta.ranks.iter().map(|it| it.to_ns).fold(meta.end_ns, i64::max);
    meta.warnings
        .push(format!("these times are a prediction for {}", machine.path.display()).into());
    meta.warnings.extend(prediction.notes.iter().cloned().map(Into::into));
    Meta { emulated: false, derived_states: false, raw_fingerprint: String::new(), ..meta }
}
