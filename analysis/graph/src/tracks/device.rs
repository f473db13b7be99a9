//! One rank's rows of the `device` table as spans. A kernel or a copy is a stream's computation, and
//! the time before it a span that waits for its launch.
//!
//! No trace says which work a call or another stream waited for. It is taken to be that which ended last.

use rankscope_query::names::{Landmark, Names, Point};
use rankscope_query::{Lane, Window};
use rankscope_trace::rows::{DeviceEvent, DeviceKind};
use rustc_hash::FxHashMap;

use super::dependency::{Among, Dependency, SyncPoint};
use super::span::{ExtraSpan, Span};
use crate::wait_kind::WaitKind;

/// What goes on within this time after some work has ended was held up by it.
const HANDOVER_NS: i64 = 50_000;
/// Collectives with as many members count as one group. This is above any communicator's number.
const GROUPS: u32 = 1 << 31;

/// A thread has the turn if it makes so many calls while no other makes any.
const TURN_CALLS: usize = 4;

/// A kernel or a copy.
struct Work<'a> {
    row: &'a DeviceEvent,
    /// The places of the stream's idle spans before it and after it.
    before: usize,
    after: usize,
}

struct Spans<'a> {
    threads: &'a [Lane],
    /// By track, in the order of time. Their `thread` is the track's place in its rank.
    all: Vec<ExtraSpan>,
    links: u64,
}

/// `lanes` are the rank's, and `rows` are by start. `is_all` if there are no MPI calls beside them.
pub fn spans(rows: &[DeviceEvent], is_all: bool, lanes: &[Lane], names: &Names) -> Vec<ExtraSpan> {
    let threads = &lanes[..lanes.partition_point(|lane| lane.stream().is_none())];
    let mut spans = Spans { threads, all: Vec::new(), links: 0 };
    let (recorded, no_work) = (lanes[0].recorded, names.landmark(Landmark::NoWork, None));
    let idle_from = |start_ns| Span::new(Window::new(start_ns, start_ns), no_work);
    let streams = threads.len()..lanes.len();
    let mut idle =
        Vec::from_iter(streams.map(|track| spans.add(track, idle_from(recorded.start_ns))));
    let (mut calls, mut all_work) = (Vec::new(), Vec::new());
    for row in rows {
        let during = Window::new(row.start_ns, row.end_ns()).intersection(recorded);
        let span = Span::new(during, names.of_device(row.kind, row.name, row.site));
        match row.stream.map(|stream| stream as usize) {
            None if (row.thread as usize) < threads.len() => {
                calls.push((row, spans.add(row.thread as usize, span)))
            }
            Some(stream) if stream < idle.len() => {
                let (track, before) = (threads.len() + stream, idle[stream]);
                spans.all[before].span.end_ns = span.start_ns.max(spans.all[before].span.start_ns);
                // A collective mostly waits, and is no computation.
                let end_ns =
                    if row.kind == DeviceKind::Communication { span.end_ns } else { span.start_ns };
                let own = spans.add(track, Span { end_ns, ..span });
                if let Some(number) = row.collective.filter(|_| row.members > 1) {
                    let (sync, among) =
                        (SyncPoint::named(("nccl", number)), Among::Group(GROUPS | row.members));
                    spans.all[own].dependencies.extend(Dependency::mutual(
                        sync,
                        WaitKind::WaitAtNccl,
                        row.members,
                        among,
                    ));
                }
                idle[stream] = spans.add(track, idle_from(span.end_ns));
                all_work.push(Work { row, before, after: idle[stream] });
            }
            _ => {}
        }
    }
    all_work.sort_by_key(|work| work.row.end_ns());
    spans.link_all(&calls, &all_work);
    if is_all {
        spans.link_turns(&calls, names.landmark(Landmark::Turn, None));
    }
    spans.all
}

impl Spans<'_> {
    fn add(&mut self, track: usize, span: Span) -> usize {
        self.all.push(ExtraSpan { thread: track as u32, span, dependencies: Vec::new() });
        self.all.len() - 1
    }

    fn link(&mut self, signalling: usize, waiting: usize, kind: WaitKind) {
        self.links += 1;
        let sync = SyncPoint::named(("device", self.threads[0].rank, self.links));
        self.all[signalling].dependencies.push(Dependency::signal(sync));
        self.all[waiting].dependencies.push(Dependency::wait_for_many(sync, kind, 1, 1));
    }

    /// PyTorch's main thread and that of its backward pass take turns. Neither computes meanwhile.
    fn link_turns(&mut self, calls: &[(&DeviceEvent, usize)], point: Point) {
        let (mut free_ns, mut turn) =
            (vec![i64::MIN; self.threads.len()], None::<(usize, i64, usize)>);
        for run in calls.chunk_by(|a, b| a.0.thread == b.0.thread) {
            let ((first, _), (last, last_span)) = (run[0], run[run.len() - 1]);
            let thread = first.thread as usize;
            let own_ns = std::mem::replace(&mut free_ns[thread], last.end_ns());
            let since_ns = match turn {
                Some((holder, since_ns, _)) if holder == thread => since_ns,
                Some((_, since_ns, signalling)) => {
                    let Span { end_ns, .. } = self.all[signalling].span;
                    let during = Window::new(own_ns.max(since_ns), end_ns.min(first.start_ns));
                    if during.length_ns() > 0 {
                        let waiting = self.add(thread, Span::new(during, point));
                        self.link(signalling, waiting, WaitKind::IdleStream);
                    }
                    first.start_ns
                }
                None => first.start_ns,
            };
            if run.len() >= TURN_CALLS {
                turn = Some((thread, since_ns, last_span));
            }
        }
    }

    /// `all_work` is by end.
    fn link_all(&mut self, calls: &[(&DeviceEvent, usize)], all_work: &[Work]) {
        let last_within = |after_ns: i64, until_ns: i64| {
            let ended = &all_work[..all_work.partition_point(|work| work.row.end_ns() <= until_ns)];
            ended.last().filter(|work| work.row.end_ns() > after_ns)
        };
        for &(call, span) in calls {
            // A launch waits too if the queue is full, or if it copies to pageable memory.
            let since_ns = match call.kind {
                DeviceKind::Wait => call.start_ns,
                _ if call.duration_ns > 2 * HANDOVER_NS => call.end_ns() - HANDOVER_NS,
                _ => continue,
            };
            if let Some(work) = last_within(since_ns, call.end_ns()) {
                self.link(work.after, span, WaitKind::WaitForGpu);
            }
        }
        let launches =
            FxHashMap::from_iter(calls.iter().filter_map(|call| Some((call.0.correlation?, call))));
        for &Work { row, before, .. } in all_work {
            let Some(&&(launch, span)) = row.correlation.and_then(|number| launches.get(&number))
            else {
                continue;
            };
            self.link(span, before, WaitKind::IdleStream);
            let ready_ns =
                self.all[before].span.start_ns.max(launch.start_ns.saturating_add(HANDOVER_NS));
            let other =
                last_within(ready_ns.max(row.start_ns.saturating_sub(HANDOVER_NS)), row.start_ns);
            if let Some(other) = other.filter(|other| other.row.stream != row.stream) {
                self.link(other.after, before, WaitKind::IdleStream);
            }
        }
    }
}
