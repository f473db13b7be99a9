//! Writes the scripts of one rank's threads.

use rankscope_query::Lanes;
use rankscope_trace::polls::POLL_GAP_NS;
use rankscope_trace::{Meta, Rank, TraceError};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::polls::Polls;
use super::{Script, TimedEnd, WholeCollectives};
use crate::cpu_waits::{CpuWaits, Waiting};
use crate::loader::Loader;
use crate::memory::Act;
use crate::pages::{End, Page, Pages};
use crate::tape::{Spill, TapeWriter};
use crate::timed_calls::{CallKind, TimedCall, TimedRow};

pub struct Sources<'a> {
    meta: &'a Meta,
    lanes: Lanes,
    pages: &'a Pages,
    collectives: &'a WholeCollectives,
    cpu_waits: Option<&'a CpuWaits>,
    is_timed: &'a (dyn Fn(u32, u32) -> bool + Sync),
}

impl<'a> Sources<'a> {
    pub fn new(
        loader: &Loader<'a>,
        (pages, collectives): (&'a Pages, &'a WholeCollectives),
        cpu_waits: Option<&'a CpuWaits>,
        is_timed: &'a (dyn Fn(u32, u32) -> bool + Sync),
    ) -> Self {
        Self {
            meta: loader.meta,
            lanes: Lanes::of(loader.meta),
            pages,
            collectives,
            cpu_waits,
            is_timed,
        }
    }
}

/// By one task. The fields are those of [`super::Scripts`].
#[derive(Default, Serialize, Deserialize)]
pub struct Written {
    pub threads: Vec<Script>,
    pub compute_ns: Vec<(Rank, f64)>,
    pub least_ns: FxHashMap<u64, i64>,
    pub is_threaded: bool,
    #[serde(skip)]
    pub error: Option<TraceError>,
}

#[derive(Default)]
struct Thread {
    free_ns: Option<i64>,
    first_call: Option<u64>,
    last_call: u64,
    polls: Polls,
    earlier: <TimedEnd as End>::Earlier,
    tape: TapeWriter,
}

pub struct RankWriter<'a> {
    sources: &'a Sources<'a>,
    spill: &'a Spill,
    pub rank: Rank,
    threads: FxHashMap<u32, Thread>,
    /// By thread.
    waiting: Vec<Waiting>,
    page: Page<TimedEnd>,
    ends: Vec<TimedEnd>,
    /// The thread and the end of the last call, if that was a poll in vain.
    last_poll: Option<(u32, i64)>,
    has_begun: bool,
    compute_ns: f64,
}

impl<'a> RankWriter<'a> {
    pub fn new(sources: &'a Sources, spill: &'a Spill, rank: Rank) -> Self {
        let of_threads = |waits: &CpuWaits| {
            sources.lanes.of_rank(rank).map(|track| waits.sum_of([track])).collect()
        };
        let waiting = sources.cpu_waits.map(of_threads).unwrap_or_default();
        let (threads, page, ends, last_poll, has_begun, compute_ns) = Default::default();
        Self {
            sources,
            spill,
            rank,
            threads,
            waiting,
            page,
            ends,
            last_poll,
            has_begun,
            compute_ns,
        }
    }

    /// The time between two calls of a thread is computation, except in a loop that waits by polling.
    #[inline(always)]
    pub fn add(&mut self, row: &TimedRow, call: TimedCall, written: &mut Written) {
        let number = row.call;
        let &Sources { meta, pages, collectives, is_timed, .. } = self.sources;
        if let Err(error) = self.page.turn_to(pages, self.rank, number) {
            written.error = Some(error);
        }
        self.page.of_calls(number, 1).clone_into(&mut self.ends);
        self.ends.sort_by_key(|end| match end.act {
            Act::SendDone => (Act::Arrival, false),
            act => (act, true),
        });
        let (thread, mut compute_ns) =
            (self.threads.entry(call.thread).or_default(), call.compute_ns);
        if call.kind != CallKind::Nested && !meta.emulated {
            let first_ns = || {
                meta.begin_ns.max(if number == 0 {
                    meta.ranks[self.rank.index()].from_ns
                } else {
                    0
                })
            };
            let since_ns = thread.free_ns.replace(call.end_ns).unwrap_or_else(first_ns);
            let waiting = self.waiting.get(call.thread as usize);
            let waited_ns = waiting.map_or(0, |thread| thread.within(since_ns, call.start_ns));
            compute_ns += call.start_ns.saturating_sub(since_ns).saturating_sub(waited_ns).max(0);
        }
        let is_poll = call.kind == CallKind::Poll;
        let mut polls = 0;
        if !self.ends.is_empty() {
            let receives = || self.ends.iter().any(|end| end.act == Act::Receive);
            thread.polls.add_other(row.site, receives);
        } else if is_poll && thread.polls.add_empty(row.site, row.count) {
            polls = row.count;
        }
        if polls > 0 && !meta.emulated {
            let between_ns =
                row.span_ns.zip(row.duration_ns).map_or(0, |(all, own)| all.saturating_sub(own));
            compute_ns = compute_ns.saturating_add(between_ns.max(0) - call.compute_ns);
        } else if let Some((_, end_ns)) =
            self.last_poll.filter(|last| is_poll && last.0 == call.thread)
            && let gap_ns @ ..=POLL_GAP_NS = call.start_ns.saturating_sub(end_ns)
        {
            compute_ns = (compute_ns - gap_ns).max(0);
        }
        self.last_poll = (is_poll && self.ends.is_empty()).then_some((call.thread, call.end_ns));
        self.compute_ns += compute_ns as f64;

        let recorded_ns = call.end_ns - call.start_ns;
        let Thread { first_call, last_call, earlier, tape, .. } = thread;
        first_call.get_or_insert(number);
        tape.begin_untimed(self.spill);
        tape.bytes.put_step(number, last_call, (call.kind as u64, 3));
        let site = row.site.map_or(0, |site| u64::from(site) + 1);
        [compute_ns.max(0) as u64, recorded_ns as u64, site]
            .into_iter()
            .chain(is_poll.then_some(polls))
            .chain([self.ends.len() as u64])
            .for_each(|word| tape.bytes.put(word));
        for end in &self.ends {
            end.write(earlier, &mut tape.bytes);
            if end.act == Act::Join && is_timed(collectives.comm(end.number), end.function) {
                let least_ns = written.least_ns.entry(end.number).or_insert(recorded_ns);
                *least_ns = recorded_ns.min(*least_ns);
            }
        }
        if call.kind == CallKind::Init && !std::mem::replace(&mut self.has_begun, true) {
            self.threads
                .values_mut()
                .for_each(|own| *own = Thread { free_ns: own.free_ns, ..Thread::default() });
        }
    }

    pub fn finish(self, written: &mut Written) {
        written.compute_ns.push((self.rank, self.compute_ns));
        written.is_threaded |= self.threads.len() > 1;
        let script = |thread: Thread| {
            Some(Script {
                rank: self.rank,
                first_call: thread.first_call?,
                blocks: thread.tape.finish(self.spill),
            })
        };
        let mut scripts = Vec::from_iter(self.threads.into_values().filter_map(script));
        scripts.sort_by_key(|script| script.first_call);
        written.threads.extend(scripts);
    }
}
