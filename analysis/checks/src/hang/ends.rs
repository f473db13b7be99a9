//! What each thread does where its log ends.

use std::collections::BTreeMap;

use rankscope_calls::Class;
use rankscope_trace::rows::{Call, Region};
use rankscope_trace::{Ending, Rank, RankInfo, TraceError};

use super::LEAST_BLOCKED_NS;
use super::polling::Polls;
use crate::context::Context;
use rankscope_query::scan::fold_chunks;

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
}

pub struct Ends(Vec<RankEnd>);

#[derive(Default)]
struct ThreadEnd {
    last: Option<Call>,
    /// The innermost call that has not returned.
    open: Option<Call>,
    polls: Polls,
    is_openmp: bool,
    /// The innermost OpenMP region that has not ended: its start, and whether it is a wait.
    open_region: Option<(i64, bool)>,
}

type Threads = BTreeMap<(Rank, u32), ThreadEnd>;

impl Ends {
    pub fn of(context: &Context) -> Result<Self, TraceError> {
        let mut threads = Threads::new();
        read_calls(context, &mut threads)?;
        read_openmp(context, &mut threads)?;
        let end = |(rank, info)| {
            let own = threads.range((rank, 0)..=(rank, u32::MAX));
            RankEnd::of(context, info, own.map(|(id, end)| (id.1, end)))
        };
        Ok(Self(context.ranks().map(end).collect()))
    }

    pub fn of_rank(&self, rank: Rank) -> &RankEnd {
        &self.0[rank.index()]
    }
}

impl RankEnd {
    fn of<'a>(
        context: &Context,
        info: &RankInfo,
        threads: impl Iterator<Item = (u32, &'a ThreadEnd)>,
    ) -> Self {
        let mut end = Self::default();
        for (number, thread) in threads {
            end.last_call = end.last_call.into_iter().chain(thread.last).max_by_key(|it| it.call);
            end.has_finalized |= thread.open.is_some_and(|call| call.function == "MPI_Finalize");
            match thread.blocked(context, info) {
                Some(blocked) => end.blocked.push(blocked),
                None => {
                    end.is_running |= thread.open.is_some() || !thread.rests_in_openmp(number, info)
                }
            }
        }
        let has_unseen_work =
            info.cpu_load.is_some_and(|load| load > end.blocked.len() as f64 + UNSEEN_LOAD);
        // Without MPI_Init_thread, no other thread could call MPI anyway.
        let may_use_threads = context.meta.functions.iter().any(|it| it.name == "MPI_Init_thread");
        end.is_running |= end.blocked.is_empty() || (has_unseen_work && may_use_threads);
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
        match self.open {
            // Starting a large job takes its time.
            Some(call) if context.class(call.function) == Some(Class::Init) => None,
            Some(call) if !context.function(call.function).is_some_and(|it| it.is_poll()) => {
                (info.to_ns.saturating_sub(call.start_ns) >= LEAST_BLOCKED_NS).then_some(Blocked {
                    call,
                    first_call: call.call,
                    since_ns: call.start_ns,
                    polls: false,
                })
            }
            _ => self.polls.idle_loop(info).zip(self.last).map(|(it, call)| Blocked {
                call,
                first_call: it.first_call,
                since_ns: it.since_ns,
                polls: true,
            }),
        }
    }

    /// It waits for the other threads of its rank.
    fn rests_in_openmp(&self, number: u32, info: &RankInfo) -> bool {
        let is_idle = self.is_openmp && number > 0;
        self.open_region.map_or(is_idle, |(_, is_wait)| is_wait && !info.may_run_tasks)
    }
}

fn read_calls(context: &Context, threads: &mut Threads) -> Result<(), TraceError> {
    let table = context.trace.table::<Call>()?;
    let columns = [
        "rank",
        "thread",
        "call",
        "function",
        "start_ns",
        "duration_ns",
        "count",
        "span_ns",
        "site",
    ];
    fold_chunks(
        &table,
        |chunk| table.read_chunk(chunk, Some(&columns)),
        |rows| {
            for run in rows.chunk_by(|a, b| (a.rank, a.thread) == (b.rank, b.thread)) {
                let end = threads.entry((run[0].rank, run[0].thread)).or_default();
                for call in run {
                    match context.function(call.function) {
                        Some(function) if function.is_trivial() => continue,
                        Some(function) if function.is_poll() => end.polls.push(call),
                        _ => end.polls.clear(),
                    }
                    // After a jump out of a callback, a call never returns and yet is over.
                    let is_inside =
                        |open: &Call| context.class(open.function) == Some(Class::Finalize);
                    end.open = call.duration_ns.map_or(Some(*call), |_| end.open.filter(is_inside));
                    end.last = Some(*call);
                }
            }
        },
    )
}

fn read_openmp(context: &Context, threads: &mut Threads) -> Result<(), TraceError> {
    if context.ranks().all(|(_, info)| info.threads <= 1) {
        return Ok(());
    }
    let columns = ["rank", "thread", "name", "kind", "start_ns", "duration_ns"];
    context.trace.table::<Region>()?.scan(Some(&columns), |region| {
        if region.kind == Region::OPENMP {
            let end = threads.entry((region.rank, region.thread)).or_default();
            end.is_openmp = true;
            if region.duration_ns.is_none() {
                let open = (region.start_ns, region.name != Region::PARALLEL);
                end.open_region = end.open_region.max(Some(open));
            }
        }
    })
}
