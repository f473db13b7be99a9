//! What each thread does where its log ends.

use std::collections::BTreeMap;

use rankscope_calls::{Class, Detail, ObjectKind};
use rankscope_graph::cpu_waits::{CpuWaits, Waiting};
use rankscope_query::Lanes;
use rankscope_query::selection::Scope;
use rankscope_trace::rows::{Call, Region};
use rankscope_trace::{Ending, Rank, RankInfo, TraceError, view};

use super::polling::{LEAST_BLOCKED_NS, LastCall, Loop, Polls};
use crate::context::Context;

view! { ThreadRegion of regions { rank, thread, name, kind, start_ns, duration_ns } }

/// Each blocked thread may spin; a load this far above their number is somebody's work.
const UNSEEN_LOAD: f64 = 0.5;

/// A thread that has been inside one call, or in a loop of polls, for a while.
#[derive(Clone, Copy)]
pub struct Blocked {
    pub call: Call,
    /// The first of the calls that say what it waits for.
    pub first_call: u64,
    pub since_ns: i64,
    pub polls: bool,
}

#[derive(Default)]
pub struct RankEnd {
    pub blocked: Vec<Blocked>,
    /// Some thread may get on by itself, or the log cannot tell.
    pub is_running: bool,
    pub has_finalized: bool,
    pub last_call: Option<Call>,
    /// The threads that have calls or regions, each with the time since which it is in the
    /// program's own code, if it is. Polls do not count.
    pub outside_since_ns: BTreeMap<u32, Option<i64>>,
}

#[derive(Default)]
struct ThreadEnd {
    last: Option<LastCall>,
    /// The innermost call that has not returned.
    open: Option<LastCall>,
    /// When its last call that was no poll returned.
    left_ns: i64,
    polls: Polls,
    /// The last of them that read a window.
    look: Option<LastCall>,
    /// For a processor.
    waiting: Waiting,
    is_openmp: bool,
    has_ended: bool,
    /// The innermost OpenMP region that has not ended: its start, and whether it is a wait.
    open_region: Option<(i64, bool)>,
}

type Threads = BTreeMap<(Rank, u32), ThreadEnd>;

/// By rank.
pub fn read(context: &Context) -> Result<Vec<RankEnd>, TraceError> {
    let mut threads = Threads::new();
    read_calls(context, &mut threads)?;
    read_regions(context, &mut threads)?;
    let (lanes, waits) =
        (Lanes::of(context.meta), CpuWaits::load(context, Scope::whole(context.meta))?);
    for (&(rank, number), thread) in &mut threads {
        thread.waiting = waits.sum_of(lanes.of_rank(rank).nth(number as usize));
    }
    Ok(context.ranks().map(|rank| RankEnd::of(context, rank, &threads)).collect())
}

/// With enough to describe it.
fn whole(row: LastCall) -> Call {
    let LastCall {
        rank,
        thread,
        call,
        function,
        start_ns,
        duration_ns,
        site,
        object,
        comm,
        peer,
        ..
    } = row;
    Call {
        rank,
        thread,
        call,
        function,
        start_ns,
        duration_ns,
        site,
        object,
        comm,
        peer,
        ..Call::default()
    }
}

/// Idle calls on a window count, unless one has been waiting for long.
fn is_poll(context: &Context, call: &LastCall) -> bool {
    let Some(function) = context.function(call.function) else { return false };
    let is_idle = || {
        let last_busy = context.epochs.last_busy.get(&(call.rank, call.thread));
        let waited_ns = || context.info(call.rank).to_ns.saturating_sub(call.start_ns);
        last_busy.is_some_and(|&busy| busy < Some(call.call))
            && (call.duration_ns.is_some() || waited_ns() < LEAST_BLOCKED_NS)
    };
    function.is_poll()
        || function.class == Class::Access(ObjectKind::Window) && call.object.is_some() && is_idle()
}

impl RankEnd {
    fn of(context: &Context, rank: Rank, threads: &Threads) -> Self {
        let info = context.info(rank);
        let mut end = Self::default();
        for (&(_, number), thread) in threads.range((rank, 0)..=(rank, u32::MAX)) {
            let calls = end.last_call.into_iter().chain(thread.last.map(whole));
            end.last_call = calls.max_by_key(|call| call.call);
            end.has_finalized |= thread.open.is_some_and(|call| context.is_finalize(&whole(call)));
            let mut is_outside = false;
            match thread.blocked(context, info) {
                _ if thread.has_ended => {}
                Some(blocked) => end.blocked.push(blocked),
                None if thread.open.is_some_and(|call| !is_poll(context, &call)) => {
                    end.is_running = true
                }
                None => is_outside = thread.open.is_some() || !thread.rests_in_openmp(number, info),
            }
            end.is_running |= is_outside;
            end.outside_since_ns.insert(number, is_outside.then_some(thread.left_ns));
        }
        let has_unseen_work = info.cpu_load > Some(end.blocked.len() as f64 + UNSEEN_LOAD);
        // Without MPI_Init_thread, no other thread could call MPI anyway.
        let may_use_threads =
            || !context.called(|function| function.detail == Detail::Threaded).is_empty();
        end.is_running |= end.blocked.is_empty() || (has_unseen_work && may_use_threads());
        match info.ending {
            Ending::Finished => {
                Self { has_finalized: true, last_call: end.last_call, ..Self::default() }
            }
            Ending::Unknown => Self { is_running: true, ..Self::default() },
            // No other thread may communicate any more.
            _ if end.has_finalized => Self { is_running: false, ..end },
            _ => end,
        }
    }
}

impl ThreadEnd {
    fn blocked(&self, context: &Context, info: &RankInfo) -> Option<Blocked> {
        if let Some(call) = self.open.filter(|call| !is_poll(context, call)).map(whole) {
            let since_ns = call.start_ns;
            // Starting a large job takes its time.
            let is_blocked = context.class(call.function) != Some(Class::Init)
                && info.to_ns.saturating_sub(since_ns) >= LEAST_BLOCKED_NS;
            return is_blocked.then_some(Blocked {
                call,
                first_call: call.call,
                since_ns,
                polls: false,
            });
        }
        let Loop { first_call, since_ns } = self.polls.idle_loop(info, &self.waiting)?;
        // Without a look, a loop of locks or flushes may be passing data by loads and stores.
        let last = self
            .last
            .filter(|last| context.function(last.function).is_some_and(|known| known.is_poll()));
        Some(Blocked { call: whole(last.or(self.look)?), first_call, since_ns, polls: true })
    }

    /// It waits for the other threads of its rank.
    fn rests_in_openmp(&self, number: u32, info: &RankInfo) -> bool {
        let is_idle = self.is_openmp && number > 0;
        self.open_region.map_or(is_idle, |(_, is_wait)| is_wait && !info.may_run_tasks)
    }
}

fn read_calls(context: &Context, threads: &mut Threads) -> Result<(), TraceError> {
    let table = context.trace.table::<LastCall>()?;
    // After a jump out of a callback, a call never returns and yet is over.
    let is_inside = |open: &LastCall| context.class(open.function) == Some(Class::Finalize);
    let add = |rows: Vec<LastCall>| {
        for run in rows.chunk_by(|a, b| (a.rank, a.thread) == (b.rank, b.thread)) {
            let end = threads.entry((run[0].rank, run[0].thread)).or_default();
            for call in run {
                match context.function(call.function) {
                    Some(function) if function.is_trivial() => continue,
                    Some(function) if is_poll(context, call) => {
                        end.polls.push(call);
                        end.look = if function.is_one_sided() { Some(*call) } else { end.look };
                    }
                    _ => {
                        end.polls.clear();
                        end.look = None;
                        end.left_ns = end.left_ns.max(call.end_ns().unwrap_or(call.start_ns));
                    }
                }
                end.open = call.duration_ns.map_or(Some(*call), |_| end.open.filter(is_inside));
                end.last = Some(*call);
            }
        }
    };
    table.fold_chunks(|chunk| table.read(chunk), add)
}

fn read_regions(context: &Context, threads: &mut Threads) -> Result<(), TraceError> {
    if context.meta.ranks.iter().all(|info| info.threads <= 1) {
        return Ok(());
    }
    context.trace.table()?.for_each(|region: &ThreadRegion| {
        if region.kind == Region::TRACER && region.name == Region::ENDED {
            let end = threads.entry((region.rank, region.thread)).or_default();
            end.has_ended = region.duration_ns.is_none();
            // Only rows of the number's earlier threads have come so far.
            end.is_openmp = false;
        } else if region.kind == Region::OPENMP {
            let end = threads.entry((region.rank, region.thread)).or_default();
            end.is_openmp = true;
            if region.duration_ns.is_none() {
                let works = matches!(region.name.as_str(), Region::PARALLEL | Region::TASK);
                let open = (region.start_ns, !works);
                end.open_region = end.open_region.max(Some(open));
            }
        }
    })
}
