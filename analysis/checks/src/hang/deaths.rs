//! Finds the ranks that died first, among those that the launcher killed after them.

use rankscope_calls::Class;
use rankscope_query::Window;
use rankscope_text::format::nanoseconds;
use rankscope_trace::rows::Call;
use rankscope_trace::{Ending, Rank, RankInfo};
use rustc_hash::FxHashSet;

use super::graph::{Deadlocks, WaitGraph};
use super::launcher::{Failure, likely_death};
use super::needs::Hang;
use crate::problem::{Kind, Problem};
use crate::words::{abridged, capitalised, grouped, in_words, subject};

/// Ranks that one signal ends have their last heartbeats closer together than this.
const EARLIER_NS: i64 = 600_000_000;

const AWAITED: &str = "most likely died, being the only one that all others waited for";

pub fn problem(hang: &Hang, graph: &WaitGraph, deadlocks: &Deadlocks) -> Option<Problem> {
    let context = hang.context;
    let (ranks, what) = dead_ranks(hang, graph, deadlocks)?;
    let first = *ranks.iter().min_by_key(|&&rank| context.info(rank).to_ns)?;
    let info = context.info(first);
    let last_calls: Vec<_> = ranks.iter().filter_map(|&rank| hang.end(rank).last_call).collect();
    let places = grouped(last_calls.iter().map(|call| {
        let may_be_later = context.info(call.rank).may_lack_last_calls && !is_abort(hang, call);
        let seen = if may_be_later { "last seen " } else { "" };
        let side = if call.duration_ns.is_none() || is_abort(hang, call) { "in" } else { "after" };
        (format!("{seen}{side} {}", context.describe(call)), call.rank)
    }));
    let place = if let [(place, _)] = &places[..] { format!(", {place}") } else { String::new() };
    let mut text = format!("{} {what}{place}.", capitalised(in_words(&ranks)));
    let failure = Failure::of(context.meta).filter(|_| info.ending == Ending::Killed);
    text.extend(failure.map(|failure| failure.in_words()));
    text.extend(likely_death(context.meta).filter(|_| what == AWAITED));
    let mut details = Vec::new();
    if places.len() > 1 {
        details =
            abridged(places.iter().map(|(place, ranks)| format!("{}: {place}", in_words(ranks))));
    } else if let Some(host) = info.host.and_then(|host| context.meta.hosts.get(host as usize)) {
        let (pid, time) = (info.pid, nanoseconds(info.to_ns));
        details
            .push(format!("rank {first} was process {pid} on {}, last seen at {time}", host.name));
    }
    let waiting_ranks = graph.waiting_for(&ranks);
    if !waiting_ranks.is_empty() {
        details.push(subject(&waiting_ranks, "was", "were") + " left waiting for it");
    }
    let last = hang.end(first).last_call;
    let (thread, since_ns) = last.map_or((0, info.to_ns), |call| (call.thread, call.start_ns));
    let problem =
        Problem::new(Kind::RankDied, text, (first, thread), Window::new(since_ns, info.to_ns));
    let (sites, count) = (context.sites(&last_calls), ranks.len() as u64);
    Some(Problem { sites, count, details, ranks, waiting_ranks, ..problem })
}

fn is_abort(hang: &Hang, call: &Call) -> bool {
    hang.context.class(call.function) == Some(Class::Abort)
}

/// With what they did.
fn dead_ranks(
    hang: &Hang,
    graph: &WaitGraph,
    deadlocks: &Deadlocks,
) -> Option<(Vec<Rank>, &'static str)> {
    let waiting = deadlocks.waiting.iter().map(|(rank, _)| rank);
    let stuck: FxHashSet<_> = deadlocks.cycles.iter().flatten().chain(waiting).collect();
    let select = |is_wanted: &dyn Fn(Rank, &RankInfo) -> bool| {
        let ranks =
            hang.context.ranks_where(|rank, info| !stuck.contains(&rank) && is_wanted(rank, info));
        Some(ranks).filter(|ranks| !ranks.is_empty())
    };
    let last_call = |rank| hang.end(rank).last_call;
    let is_killed = |info: &RankInfo| info.ending == Ending::Killed;
    let unfinished = hang
        .context
        .meta
        .ranks
        .iter()
        .filter(|info| is_killed(info) || info.ending == Ending::Running);
    let last_ns = unfinished.map(|info| info.to_ns).max().unwrap_or(0);
    let died_early =
        |_, info: &RankInfo| is_killed(info) && last_ns.saturating_sub(info.to_ns) > EARLIER_NS;

    if let Some(ranks) =
        select(&|rank, _| last_call(rank).is_some_and(|call| is_abort(hang, &call)))
    {
        return Some((ranks, "ended the job"));
    } else if !stuck.is_empty() {
        // What ends a deadlocked job, be it a watchdog among its ranks, is no further problem.
        return None;
    } else if let Some(ranks) = select(&|_, info| info.ending == Ending::Exited) {
        let is_inside =
            |&rank: &Rank| last_call(rank).is_some_and(|call| call.duration_ns.is_none());
        if ranks.iter().all(is_inside) {
            return Some((ranks, "aborted"));
        }
        return Some((ranks, "exited without calling MPI_Finalize"));
    } else if let Some(ranks) = select(&died_early) {
        return Some((ranks, "died before the others"));
    }
    let was_busy = |rank| hang.end(rank).blocked.is_empty() && !hang.end(rank).has_finalized;
    let suspects = select(&|rank, info| is_killed(info) && was_busy(rank))?;
    let Some(failure) = Failure::of(hang.context.meta) else {
        likely_death(hang.context.meta)?;
        let others = hang.context.meta.ranks.len() - 1;
        let is_awaited = suspects.len() == 1 && graph.waiting_for(&suspects).len() == others;
        return is_awaited.then_some((suspects, AWAITED));
    };
    let mut outside = suspects.clone();
    outside.retain(|&rank| last_call(rank).is_none_or(|call| call.duration_ns.is_some()));
    Some(if suspects.len() == 1 {
        (suspects, "died")
    } else if outside.len() == 1 && failure.is_surely_a_signal() {
        // A program crashes in its own code more often than in MPI's.
        (outside, "most likely died, being the only one outside MPI")
    } else {
        (suspects, "ended at the same moment, and at least one of them died")
    })
}
