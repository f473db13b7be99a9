//! Turns one rank's calls into the spans of its threads, and puts those of other tables between them.

use std::collections::VecDeque;

use rankscope_calls::{Class, Function};
use rankscope_query::names::{Landmark, Point};
use rankscope_query::selection::{Mask, Scope};
use rankscope_query::{Lanes, Window};
use rankscope_trace::rows::{DeviceEvent, Partner, Region};
use rankscope_trace::{Category, Name, Rank, TraceError, view};

use super::dependency::{Dependency, SyncPoint};
use super::one_sided::OneSided;
use super::polls::{Calls, Polls};
use super::span::{ExtraSpan, Span};
use super::track::{Stretch, Total, TrackWriter};
use super::{device, openmp, transfers};
use crate::loader::Loader;
use crate::pages::{Page, Pages};
use crate::rules::calls_to_receive;
use crate::tape::Spill;
use crate::wait_kind::WaitKind;

view! {
    pub SpanCall of calls {
        rank, thread, call, function, start_ns, duration_ns, count, span_ns, bytes, peer, object, site, depth
    } with end_ns, computing_ns
}

const RECENT_SITES: usize = 256;

/// What the tracks of every rank are made from.
pub struct Sources<'a> {
    pub loader: &'a Loader<'a>,
    pub lanes: Lanes,
    pub scope: &'a Scope,
    pub transfers: Pages,
    /// The ranks that left a log.
    pub traced: u32,
    /// False for PyTorch's traces, which have no MPI.
    pub has_calls: bool,
    pub cut_every: Option<u64>,
}

/// Several tasks may write a long track. One hands over to the next after a call that is no poll, since
/// nothing is held back then.
#[derive(PartialEq)]
pub enum Turn {
    NotYet,
    Ours,
    Over,
}

/// A function at a site, with what they stand for.
#[derive(Clone, Copy)]
struct Callee {
    name: (Name, Option<u32>),
    point: Point,
    category: Category,
    /// If it has dependencies that no table holds.
    implicit: Option<&'static Function>,
}

struct Thread {
    writer: TrackWriter,
    /// By start.
    extra: VecDeque<ExtraSpan>,
    polls: Polls,
    /// It exists from the log's start to its end, as the first thread and OpenMP's workers do.
    is_lasting: bool,
    /// False for a thread that only names regions.
    has_calls: bool,
}

pub struct RankWriter<'a> {
    sources: &'a Sources<'a>,
    spill: &'a Spill,
    pub rank: Rank,
    pub turn: Turn,
    recorded: Window,
    threads: Vec<Thread>,
    page: Page<Dependency>,
    one_sided: OneSided,
    /// Of the present call, if it has implicit ones.
    dependencies: Vec<Dependency>,
    recent: [Option<Callee>; RECENT_SITES],
    error: Option<TraceError>,
}

impl<'a> RankWriter<'a> {
    pub fn new(
        sources: &'a Sources,
        spill: &'a Spill,
        rank: Rank,
        (regions, partners, device): (&[Region], &[Partner], &[DeviceEvent]),
    ) -> Self {
        let lanes = &sources.lanes.all()[sources.lanes.of_rank(rank)];
        let recorded = lanes[0].recorded;
        let pauses = (regions.iter())
            .filter(|region| region.kind == Region::TRACER && region.name == Region::PAUSED)
            .map(|pause| Window::lasting(pause.start_ns, pause.duration_ns));
        let mask = sources.scope.mask(rank).restricted(recorded, &Mask::of(pauses));
        let mut by_thread: Vec<Vec<_>> = lanes.iter().map(|_| Vec::new()).collect();
        for extra in openmp::spans(
            regions,
            &sources.lanes.all()[sources.lanes.threads_of(rank)],
            &sources.loader.names,
        ) {
            by_thread[extra.thread as usize].push(extra);
        }
        let mut vacancies: Vec<Vec<_>> = lanes.iter().map(|_| Vec::new()).collect();
        for region in
            regions.iter().filter(|row| row.kind == Region::TRACER && row.name == Region::ENDED)
        {
            let during =
                Window::lasting(region.start_ns, region.duration_ns).intersection(recorded);
            let span = Span::new(during, sources.loader.names.landmark(Landmark::Ended, None));
            if let Some(of_thread) = vacancies.get_mut(region.thread as usize) {
                of_thread.push(ExtraSpan { thread: region.thread, span, dependencies: Vec::new() });
            }
        }
        let mut of_devices: Vec<Vec<_>> = lanes.iter().map(|_| Vec::new()).collect();
        for extra in device::spans(device, !sources.has_calls, lanes, &sources.loader.names) {
            of_devices[extra.thread as usize].push(extra);
        }
        let threads = lanes.iter().zip(by_thread).zip(vacancies.into_iter().zip(of_devices)).map(
            |((&lane, mut extra), (vacancies, of_device))| {
                let is_lasting = lane.thread == 0 || !extra.is_empty();
                // A worker that has ended is idle already.
                if lane.thread == 0 || extra.is_empty() {
                    extra.extend(vacancies);
                }
                let has_calls = !of_device.is_empty();
                extra.extend(of_device);
                // A stream's are in their order, though its kernels may overlap.
                if lane.stream().is_none() {
                    extra.sort_by_key(|extra| extra.span.start_ns);
                }
                let writer = TrackWriter::new(
                    mask.clone(),
                    is_lasting.then_some(recorded.start_ns),
                    sources.cut_every,
                );
                Thread {
                    writer,
                    extra: extra.into(),
                    polls: Polls::default(),
                    is_lasting,
                    has_calls,
                }
            },
        );
        Self {
            sources,
            spill,
            rank,
            turn: Turn::Ours,
            recorded,
            threads: threads.collect(),
            page: Page::default(),
            one_sided: OneSided::new(partners),
            dependencies: Vec::new(),
            recent: [None; RECENT_SITES],
            error: None,
        }
    }

    pub fn add_all(&mut self, calls: &[SpanCall], is_to_stop: bool) {
        let names = &self.sources.loader.names;
        for call in calls {
            let is_handover = (self.turn == Turn::NotYet || is_to_stop)
                && (call.depth, call.thread) == (0, 0)
                && names.category(call.function) != Category::Poll;
            if self.turn == Turn::Ours || (self.turn == Turn::NotYet && is_handover) {
                self.add(call);
            }
            if is_handover && self.turn == Turn::NotYet {
                self.threads[0]
                    .writer
                    .restart(self.page.open_after(&self.sources.transfers, call.call));
            }
            if is_handover {
                self.turn = if is_to_stop { Turn::Over } else { Turn::Ours };
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, call: &SpanCall) {
        if call.depth > 0 || call.thread as usize >= self.threads.len() {
            return;
        }
        let (Sources { loader, transfers, .. }, spill) = (self.sources, self.spill);
        if let Err(error) = self.page.turn_to(transfers, self.rank, call.call) {
            self.error = Some(error);
        }
        let known = &mut self.recent[call.site.unwrap_or(0) as usize % RECENT_SITES];
        let Callee { mut point, category, implicit, .. } = match *known {
            Some(known) if known.name == (call.function, call.site) => known,
            _ => *known.insert(Callee::of(loader, call)),
        };
        if let Some(function) = implicit {
            self.add_implicit(function, call);
        }
        let ends =
            if implicit.is_some() { &self.dependencies } else { self.page.of_calls(call.call, 1) };
        if call.duration_ns.is_none() {
            point = loader.names.landmark(Landmark::Unfinished, call.site);
        }
        let during = Window::new(call.start_ns, call.end_ns().unwrap_or(self.recorded.end_ns));
        let span = Span { computing_ns: call.computing_ns(), ..Span::new(during, point) };
        let total = Total { count: call.count, bytes: call.bytes, ..Total::default() };
        let in_calls_ns = call.duration_ns.unwrap_or(during.length_ns()).max(0);
        let mut calls = Calls { span, total, in_calls_ns };

        let thread = &mut self.threads[call.thread as usize];
        thread.has_calls = true;
        let is_poll = category == Category::Poll;
        if is_poll || thread.polls.is_open() || !thread.extra.is_empty() {
            if !is_poll
                || thread.extra.front().is_some_and(|next| next.span.start_ns <= span.start_ns)
            {
                thread.catch_up(span.start_ns, spill);
            }
            let is_empty_poll = is_poll && ends.is_empty();
            let ended = match is_empty_poll {
                true => thread.polls.add_empty(calls),
                false => thread.polls.complete(&mut calls),
            };
            thread.write_polls(ended, spill);
            if is_empty_poll {
                return;
            }
        }
        thread.writer.write(calls.span, calls.total, ends, spill);
    }

    fn add_implicit(&mut self, function: &Function, call: &SpanCall) {
        let &Sources { loader, traced, .. } = self.sources;
        let ends = &mut self.dependencies;
        self.page.of_calls(call.call, 1).clone_into(ends);
        if function.ends_world() {
            let among = transfers::among(loader, 0, traced);
            let sync = SyncPoint::named("end");
            ends.extend(Dependency::mutual(sync, WaitKind::WaitAtFinalize, traced, among));
        } else if function.class != Class::Probe {
            self.one_sided.link(loader, function, call.into(), ends);
        } else if ends.iter().all(Dependency::is_signal) {
            let later = self.page.of_calls(call.call, calls_to_receive(function)).iter();
            let sent =
                later.filter(|end| end.is_signal()).find_map(|end| end.sync().matching_send());
            ends.extend(sent.map(|sync| Dependency::peek(sync, WaitKind::LateSender)));
        }
    }

    pub fn finish(self) -> Result<Vec<Stretch>, TraceError> {
        let (loader, spill, has_end) = (self.sources.loader, self.spill, self.turn == Turn::Ours);
        let moment = Window::new(self.recorded.end_ns, self.recorded.end_ns);
        let end = Span::new(moment, loader.names.landmark(Landmark::End, None));
        let finish = |mut thread: Thread| {
            if has_end && (thread.is_lasting || thread.has_calls) {
                thread.catch_up(i64::MAX, spill);
            }
            if has_end && thread.is_lasting {
                thread.writer.write(end, Total::default(), &[], spill);
            }
            thread.writer.finish(spill)
        };
        self.error.map_or_else(|| Ok(self.threads.into_iter().map(finish).collect()), Err)
    }
}

impl Callee {
    fn of(loader: &Loader, &SpanCall { function, site, .. }: &SpanCall) -> Self {
        let point = loader.names.point(function, site);
        let category = loader.names.function(point).category;
        let implicit = loader.function(function).filter(|known| {
            category == Category::OneSided || known.class == Class::Probe || known.ends_world()
        });
        Self { name: (function, site), point, category, implicit }
    }
}

impl Thread {
    #[inline(never)]
    fn write_polls(&mut self, run: Option<Calls>, spill: &Spill) {
        if let Some(Calls { span, total, .. }) = run {
            self.writer.write(span, total, &[], spill);
        }
    }

    /// Writes the polls that were held back, and the extra spans that began by then.
    #[inline(never)]
    fn catch_up(&mut self, until_ns: i64, spill: &Spill) {
        let ended = self.polls.end();
        self.write_polls(ended, spill);
        while let Some(next) = self.extra.front().filter(|next| next.span.start_ns <= until_ns) {
            let once = Total { count: 1, ..Total::default() };
            self.writer.write(next.span, once, &next.dependencies, spill);
            self.extra.pop_front();
        }
    }
}
