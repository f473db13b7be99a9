//! Says where ranks are.

use std::collections::BTreeMap;

use rankscope_text::format::nanoseconds;
use rankscope_trace::rows::PendingKind;
use rankscope_trace::{Ending, Rank};
use rustc_hash::FxHashSet;

use super::ends::Ends;
use super::needs::{Need, Wait, Waits};
use crate::context::{Context, abridged, in_words, subject};
use crate::problem::Problem;

/// Of the ranks that no problem names, those in one place together.
pub fn lines(context: &Context, ends: &Ends, waits: &Waits, problems: &[Problem]) -> Vec<String> {
    let named: FxHashSet<_> =
        problems.iter().flat_map(|it| it.ranks.iter().chain(&it.waiting_ranks)).collect();
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for (rank, info) in context.ranks().filter(|(rank, _)| !named.contains(rank)) {
        let place = match (info.ending, waits.of_rank(rank), ends.of_rank(rank).last_call) {
            (Ending::Finished, ..) => "finished".to_owned(),
            (_, [wait, ..], _) if ends.of_rank(rank).is_running => {
                format!("{}, while another thread is outside MPI", place(context, wait))
            }
            (_, [wait, ..], _) => place(context, wait),
            (_, _, Some(call)) if call.duration_ns.is_none() => {
                format!("just in {}", context.describe(&call))
            }
            (_, _, Some(call)) if !info.has_every_call => {
                format!("outside MPI or in an unrecorded call, after {}", context.describe(&call))
            }
            (_, _, Some(call)) => format!("outside MPI, after {}", context.describe(&call)),
            (_, _, None) => continue,
        };
        places.entry(place).or_default().push(rank);
    }
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|(_, ranks)| (ranks.len(), ranks[0]));
    abridged(places.iter().map(|(place, ranks)| match (&ranks[..], waits.of_rank(ranks[0])) {
        (&[rank], [wait]) if !ends.of_rank(rank).is_running => in_full(context, waits, wait),
        _ => format!("{}: {place}", in_words(ranks)),
    }))
}

/// Those in one place together.
pub fn of_waiting(context: &Context, waits: &Waits, ranks: &[Rank]) -> Vec<String> {
    let mut places = BTreeMap::<_, Vec<_>>::new();
    for &rank in ranks {
        let place = waits.of_rank(rank).first().map(|wait| place(context, wait));
        places.entry(place).or_default().push(rank);
    }
    let line = |(place, ranks): (Option<String>, Vec<Rank>)| {
        Some(format!("{} for this, {}", subject(&ranks, "only waits", "only wait"), place?))
    };
    abridged(Vec::from_iter(places.into_iter().filter_map(line)).into_iter())
}

pub fn place(context: &Context, wait: &Wait) -> String {
    let verb = if wait.blocked.polls { "polling with" } else { "in" };
    format!("{verb} {}", context.describe(&wait.blocked.call))
}

/// Such as `rank 1: in MPI_Recv (ring.c:31) for 2 s, from rank 0, tag 7, on MPI_COMM_WORLD`.
pub fn in_full(context: &Context, waits: &Waits, wait: &Wait) -> String {
    const MOST_NEEDS: usize = 3;
    let call = &wait.blocked.call;
    let info = &context.meta.ranks[call.rank.index()];
    let thread = if call.thread > 0 { format!(", thread {}", call.thread) } else { String::new() };
    let time = nanoseconds(info.to_ns.saturating_sub(wait.blocked.since_ns));
    let unmet: Vec<_> = wait.needs.iter().filter(|need| !need.is_met).collect();
    let mut needs: Vec<_> = unmet
        .iter()
        .take(MOST_NEEDS)
        .map(|it| need(context, waits, it, it.operation.call == call.call))
        .collect();
    needs.extend((unmet.len() > MOST_NEEDS).then(|| format!("{} more", unmet.len() - MOST_NEEDS)));
    let needs = needs.join(if wait.needs_all { "; and " } else { "; or " });
    let comma = if needs.is_empty() { "" } else { ", " };
    format!("rank {}{thread}: {} for {time}{comma}{needs}", call.rank, place(context, wait))
}

fn need(context: &Context, waits: &Waits, need: &Need, is_own_call: bool) -> String {
    let row = need.operation;
    if let Some(meeting) = need.meeting.map(|number| &waits.meetings.all[number]) {
        let function =
            if is_own_call { String::new() } else { format!("in {} ", meeting.function) };
        let root = meeting.root.map(|root| format!("with root {root} ")).unwrap_or_default();
        let absent = subject(&meeting.absent, "has", "have");
        return format!(
            "{function}{root}on {}, which {absent} not joined",
            context.comms.name(meeting.comm)
        );
    }
    let verb = match row.kind {
        PendingKind::Send => "sending to",
        PendingKind::Probe => "probing",
        _ => "receiving from",
    };
    let [peer, tag] = [row.peer, row.tag].map(Option::unwrap_or_default);
    format!("{verb} {}", context.envelope(peer, tag, row.comm.unwrap_or_default()))
}
