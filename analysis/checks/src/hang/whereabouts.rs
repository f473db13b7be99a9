//! Says where ranks are.

use rankscope_text::format::nanoseconds;
use rankscope_trace::rows::{Call, PendingKind};
use rankscope_trace::{Ending, Rank};
use rustc_hash::FxHashSet;

use super::needs::{Hang, Need, Partners, Wait};
use super::objects::Favour;
use crate::problem::Problem;
use crate::words::{abridged, grouped, in_words, subject};

const MOST_NEEDS: usize = 3;

/// Of the ranks that no problem names, those in one place together.
pub fn lines(hang: &Hang, problems: &[Problem]) -> Vec<String> {
    let context = hang.context;
    let named =
        problems.iter().flat_map(|problem| problem.ranks.iter().chain(&problem.waiting_ranks));
    let named = FxHashSet::from_iter(named);
    let place_of = |rank| {
        let (info, end) = (context.info(rank), hang.end(rank));
        let last = || end.last_call.map(|call| context.describe(&call));
        Some(match hang.waits(rank).first() {
            _ if info.ending == Ending::Finished => "finished".to_owned(),
            Some(wait) if end.is_running => {
                place(hang, wait) + ", while another thread is outside MPI"
            }
            Some(wait) => place(hang, wait),
            None if end.last_call?.duration_ns.is_none() => format!("just in {}", last()?),
            None if info.has_every_call => format!("outside MPI, after {}", last()?),
            None => format!("outside MPI or in an unrecorded call, after {}", last()?),
        })
    };
    let others = context.ranks().filter(|rank| !named.contains(rank));
    let mut places = grouped(others.filter_map(|rank| Some((place_of(rank)?, rank))));
    places.sort_by_key(|(_, ranks)| (ranks.len(), ranks[0]));
    abridged(places.iter().map(|(place, ranks)| match (&ranks[..], hang.waits(ranks[0])) {
        (&[rank], [wait]) if !hang.end(rank).is_running => in_full(hang, wait),
        _ => format!("{}: {place}", in_words(ranks)),
    }))
}

/// Those in one place together.
pub fn of_waiting(hang: &Hang, ranks: &[Rank]) -> Vec<String> {
    let places =
        ranks.iter().filter_map(|&rank| Some((place(hang, hang.waits(rank).first()?), rank)));
    abridged(grouped(places).iter().map(|(place, ranks)| {
        format!("{} for this, {place}", subject(ranks, "only waits", "only wait"))
    }))
}

pub fn place(hang: &Hang, wait: &Wait) -> String {
    let verb = if wait.blocked.polls { "polling with" } else { "in" };
    let object =
        wait.blocked.call.object.map(|object| format!(" on {}", hang.context.object_name(object)));
    format!("{verb} {}{}", hang.context.describe(&wait.blocked.call), object.unwrap_or_default())
}

/// Such as `rank 1: in MPI_Recv (ring.c:31) for 2 s, from rank 0, tag 7, on MPI_COMM_WORLD`.
pub fn in_full(hang: &Hang, wait: &Wait) -> String {
    let Call { rank, thread, call, .. } = wait.blocked.call;
    let thread = if thread > 0 { format!(", thread {thread}") } else { String::new() };
    let time = nanoseconds(hang.context.info(rank).to_ns.saturating_sub(wait.blocked.since_ns));
    let mut needs: Vec<_> =
        wait.unmet().take(MOST_NEEDS).map(|need| describe(hang, need, call)).collect();
    if let more @ 1.. = wait.unmet().count() - needs.len() {
        needs.push(format!("{more} more"));
    }
    let needs = needs.join(if wait.needs_all { "; and " } else { "; or " });
    let comma = if needs.is_empty() { "" } else { ", " };
    format!("rank {rank}{thread}: {} for {time}{comma}{needs}", place(hang, wait))
}

fn describe(hang: &Hang, need: &Need, blocked_call: u64) -> String {
    let row = need.operation;
    if let Some(open) = need.collective.map(|number| &hang.collectives.all[number]) {
        let function =
            if row.call == blocked_call { String::new() } else { format!("in {} ", open.function) };
        let root = open.root.map(|root| format!("with root {root} ")).unwrap_or_default();
        let comm = hang.context.comm_name(open.comm);
        let absent = subject(&open.absent, "has", "have");
        let on = if open.object.is_some() { String::new() } else { format!("on {comm}, ") };
        return format!("{function}{root}{on}which {absent} not joined");
    } else if let (Some(favour), Partners::One(rank)) = (need.favour, need.partners) {
        return match favour {
            Favour::Unlock(..) => format!("for a lock that rank {rank} holds"),
            Favour::Post => format!("for rank {rank}'s MPI_Win_post"),
            Favour::Complete => format!("for rank {rank}'s MPI_Win_complete"),
        };
    }
    let verb = match row.kind {
        PendingKind::Send => "sending to",
        PendingKind::Probe => "probing",
        _ => "receiving from",
    };
    let [peer, tag] = [row.peer, row.tag].map(Option::unwrap_or_default);
    format!("{verb} {}", hang.context.envelope(peer, tag, row.comm.unwrap_or_default()))
}
