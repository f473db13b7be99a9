//! The graph without times: which line made each call, and how its messages were matched.

use rankscope_calls::{Class, Function};
use rankscope_query::names::Point;
use rankscope_trace::rows::{self, ANY, Matching, SendMode, calls as columns};
use rankscope_trace::{Name, Rank, TraceError, view};
use rustc_hash::FxHashMap;

use super::calls::{self, CallNumber, Tick, number};
use super::collectives::{Collectives, Part, Series};
use super::events::OrderedGraph;
use super::messages::{Match, Message, collect};
use crate::loader::Loader;
use crate::rules::{Protocol, is_fence};

view! {
    OrderRow of calls {
        rank, call, function, site, peer, tag, object, thread, start_ns, duration_ns, span_ns
    } with end_ns
}

view! {
    MatchRow of messages {
        src, dst, tag, comm, send_call, send_done_call, send_done_guessed, recv_call, recv_done_call,
        probe_call, mode, any_source, any_tag, matching
    }
}

#[derive(Default)]
pub struct CallOrder {
    points: Vec<Point>,
    /// These are empty while one thread makes all calls.
    threads: Vec<u32>,
    ticks: Vec<[Tick; 2]>,
    /// Until they are turned into ticks.
    times_ns: Vec<[i64; 2]>,
    /// The probes for any source, and whether they took any tag too.
    wild_probes: Vec<(CallNumber, bool)>,
    /// With the window of each.
    fences: Vec<(u64, Name, u32)>,
}

impl CallOrder {
    pub fn count(&self) -> usize {
        self.points.len()
    }

    /// Of its entry and its return.
    #[inline]
    pub fn ticks(&self, call: CallNumber) -> [Tick; 2] {
        self.ticks.get(call.index()).copied().unwrap_or(call.ticks())
    }

    /// Takes on the calls that follow.
    pub(super) fn append(&mut self, later: Self) {
        self.points.extend(later.points);
        self.threads.extend(later.threads);
        self.times_ns.extend(later.times_ns);
        self.wild_probes.extend(later.wild_probes);
        self.fences.extend(later.fences);
    }

    #[inline]
    pub fn point(&self, call: CallNumber) -> Point {
        self.points[call.index()]
    }

    pub fn thread(&self, call: CallNumber) -> u32 {
        self.threads.get(call.index()).copied().unwrap_or(0)
    }

    fn order_threads(&mut self) {
        let times_ns = std::mem::take(&mut self.times_ns).into_flattened();
        if self.threads.iter().all(|&thread| thread == self.threads[0]) {
            self.threads = Vec::new();
            return;
        }
        let mut order = Vec::from_iter(0..times_ns.len() as u32);
        order.sort_by_key(|&end| times_ns[end as usize]);
        self.ticks = vec![[0; 2]; self.threads.len()];
        (1..).zip(order).for_each(|(tick, end)| self.ticks.as_flattened_mut()[end as usize] = tick);
    }
}

impl OrderedGraph {
    pub fn load(loader: &Loader) -> Result<Self, TraceError> {
        let calls = read_calls(loader)?;
        let mut parts = Part::read(loader, &calls)?;
        parts.extend(fences(loader, &calls));
        let collectives = Collectives::of(loader, parts);
        let messages = read_messages(loader, &calls)?;
        Ok(Self::new(calls, messages, collectives))
    }
}

fn read_calls(loader: &Loader) -> Result<Vec<CallOrder>, TraceError> {
    let ranks = &loader.meta.ranks;
    let probes = loader.called(|function| function.class == Class::Probe);
    let fences = loader.called(is_fence);
    let has_threads = ranks.iter().any(|info| info.threads > 1);
    let table = (loader.trace.table::<OrderRow>()?)
        .only_if(!probes.is_empty(), columns::peer)
        .only_if(!probes.is_empty(), columns::tag)
        .only_if(!fences.is_empty(), columns::object)
        .only_if(has_threads, columns::thread)
        .only_if(has_threads, columns::start_ns)
        .only_if(has_threads, columns::duration_ns)
        .only_if(has_threads, columns::span_ns);
    let mut all = calls::read(&table, ranks.len(), |calls: &mut CallOrder, rank, rows| {
        for row in rows {
            calls.points.push(loader.names.point(row.function, row.site));
            if let Some(window) = row.object.filter(|_| fences.contains(&row.function)) {
                calls.fences.push((row.call, row.function, window));
            } else if row.peer == Some(ANY) && probes.contains(&row.function) {
                calls.wild_probes.push((CallNumber::new(row.call as u32), row.tag == Some(ANY)));
            }
        }
        if ranks[rank.index()].threads > 1 {
            let times_ns = |row: &OrderRow| [row.start_ns, row.end_ns().unwrap_or(i64::MAX)];
            calls.threads.extend(rows.iter().map(|row| row.thread));
            calls.times_ns.extend(rows.iter().map(times_ns));
        }
    })?;
    all.iter_mut().for_each(CallOrder::order_threads);
    Ok(all)
}

/// No table numbers them, so they can be paired only if no call is missing.
fn fences(loader: &Loader, calls: &[CallOrder]) -> Vec<Part> {
    let mut parts = Vec::new();
    for (rank, _) in (0..).map(Rank).zip(&loader.meta.ranks).filter(|(_, info)| info.has_every_call)
    {
        let mut counts = FxHashMap::<_, u64>::default();
        for &(call, function, window) in &calls[rank.index()].fences {
            let Some(comm) = loader.comms.of_object(window) else { continue };
            let instance = *counts.entry(window).and_modify(|count| *count += 1).or_default();
            let done_call = Some(call);
            let row = rows::Collective {
                rank,
                comm,
                instance,
                function,
                call,
                done_call,
                ..<_>::default()
            };
            let series = Series::Fences(window);
            parts.extend(Part::of(&row, calls).map(|part| Part { series, ..part }));
        }
    }
    parts
}

fn read_messages(loader: &Loader, calls: &[CallOrder]) -> Result<Vec<Message>, TraceError> {
    let matched_probes = loader.called(Function::is_matched_probe);
    collect(&loader.trace.table()?, |row: &MatchRow| {
        let on_dst = calls.get(row.dst.index())?;
        let receive = number(calls, row.dst, row.recv_call);
        let is_probe = |&call: &CallNumber| {
            !matched_probes.is_empty()
                && matched_probes.contains(&loader.names.function(on_dst.point(call)).name)
        };
        let probe = number(calls, row.dst, row.probe_call).or(receive.filter(is_probe));
        let probe_took_any_tag = probe.and_then(|probe| {
            let place = on_dst.wild_probes.binary_search_by_key(&probe, |&(call, _)| call).ok()?;
            Some(on_dst.wild_probes[place].1)
        });
        let facts = Match {
            comm: row.comm,
            tag: row.tag,
            any_source: row.any_source || probe_took_any_tag.is_some(),
            any_tag: probe_took_any_tag.unwrap_or(row.any_tag),
            is_probed: probe.is_some(),
            is_partitioned: row.mode == SendMode::Partitioned,
            is_certain: row.matching != Matching::Uncertain,
        };
        Some(Message {
            src: row.src,
            dst: row.dst,
            send: number(calls, row.src, row.send_call)?,
            send_done: number(calls, row.src, row.send_done_call)
                .filter(|_| !row.send_done_guessed),
            receive,
            arrival: probe.or(number(calls, row.dst, row.recv_done_call)),
            protocol: Protocol::of_message(row.mode),
            facts,
        })
    })
}
