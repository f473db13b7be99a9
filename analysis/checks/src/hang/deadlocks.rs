//! Puts deadlocks into words, each with its likely cause.

use std::collections::BTreeMap;

use rankscope_trace::rows::{ANY, Call, PendingKind};
use rankscope_trace::{Rank, TraceError};

use super::graph::Knots;
use super::needs::{Need, Wait, Waits};
use super::whereabouts;
use crate::context::{CallId, Context, FoundCalls, abridged, capitalised, in_words, subject};
use crate::leftovers::{Leftovers, NearMiss};
use crate::problem::{BlockedCall, Kind, Problem, distinct};
use rankscope_query::Window;

/// Searching for a near miss is slow, and one is enough.
const MOST_SUSPECTS: usize = 64;

/// Cycles through the same lines.
struct Group<'a> {
    first_cycle: &'a [Rank],
    cycles: u64,
    ranks: Vec<Rank>,
    waiting: Vec<Rank>,
}

struct Writer<'a> {
    context: &'a Context<'a>,
    waits: &'a Waits,
    leftovers: &'a Leftovers,
}

pub fn problems(
    context: &Context,
    waits: &Waits,
    leftovers: &Leftovers,
    knots: &Knots,
) -> Result<Vec<Problem>, TraceError> {
    let writer = Writer { context, waits, leftovers };
    let lines = |cycle| distinct(writer.waits_of(cycle).map(|it| context.point(&it.blocked.call)));
    let keys: Vec<_> = knots.cycles.iter().map(|cycle| lines(cycle)).collect();
    let mut groups = BTreeMap::new();
    for (cycle, key) in knots.cycles.iter().zip(&keys) {
        let new =
            || Group { first_cycle: cycle, cycles: 0, ranks: Vec::new(), waiting: Vec::new() };
        let group = groups.entry(key).or_insert_with(new);
        group.first_cycle = group.first_cycle.min(cycle);
        group.cycles += 1;
        group.ranks.extend(cycle);
    }
    for &(rank, cycle) in &knots.waiting {
        groups.entry(&keys[cycle]).and_modify(|group| group.waiting.push(rank));
    }
    let shown = || groups.values().map(|group| group.first_cycle);
    let calls = context.find(shown().flat_map(|cycle| writer.related_calls(cycle)))?;
    Ok(groups.into_values().filter_map(|group| writer.problem(group, &calls)).collect())
}

impl<'a> Writer<'a> {
    fn waits_of(&self, ranks: &'a [Rank]) -> impl Iterator<Item = &'a Wait> + use<'a> {
        let waits = self.waits;
        ranks.iter().flat_map(move |&rank| waits.of_rank(rank))
    }

    fn needs_of(&self, ranks: &'a [Rank]) -> impl Iterator<Item = &'a Need> + use<'a> {
        self.waits_of(ranks).flat_map(|wait| &wait.needs).filter(|need| !need.is_met)
    }

    fn near_miss(&self, cycle: &'a [Rank]) -> Option<(&'a Need, NearMiss)> {
        let receives =
            |need: &&Need| matches!(need.operation.kind, PendingKind::Receive | PendingKind::Probe);
        let mut suspects = self.needs_of(cycle).filter(receives).take(MOST_SUSPECTS);
        suspects.find_map(|need| Some((need, self.leftovers.near_miss(&need.operation)?)))
    }

    fn related_calls(&self, cycle: &'a [Rank]) -> Vec<CallId> {
        let begun = self.needs_of(cycle).map(|need| (need.operation.rank, need.operation.call));
        begun.chain(self.near_miss(cycle).map(|(_, miss)| miss.send)).collect()
    }

    fn problem(&self, group: Group<'a>, calls: &FoundCalls) -> Option<Problem> {
        let (context, cycle) = (self.context, group.first_cycle);
        let mut blocked: Vec<_> = self.waits_of(cycle).collect();
        // Those in MPI_Finalize have the least to tell.
        blocked.sort_by_key(|wait| wait.needs.is_empty());
        let last = blocked
            .iter()
            .filter(|it| !it.needs.is_empty())
            .max_by_key(|it| it.blocked.since_ns)?
            .blocked;
        let places = distinct(blocked.iter().map(|it| context.describe(&it.blocked.call)));
        let whom = if cycle.len() == 1 { "itself" } else { "each other" };
        let more = if places.len() > 3 { " and more" } else { "" };
        let mut text = format!(
            "{} for {whom}, in {}{more}.",
            capitalised(subject(cycle, "waits", "wait")),
            places[..places.len().min(3)].join(" and ")
        );
        text.extend(self.cause(cycle, calls).map(|cause| format!(" {cause}")));
        if blocked.iter().any(|it| it.blocked.polls) {
            text += " This holds unless the polling gives up.";
        }

        let related: Vec<_> =
            self.related_calls(cycle).into_iter().map(|id| calls.get(id)).collect();
        let mut details = abridged(blocked.iter().map(|wait| self.line(wait, calls)));
        let (ranks, waiting_ranks) = (distinct(group.ranks), distinct(group.waiting));
        let alike: Vec<_> =
            ranks.iter().copied().filter(|it| cycle.binary_search(it).is_err()).collect();
        if !alike.is_empty() {
            details.push(format!("{} in the same way", subject(&alike, "is stuck", "are stuck")));
        }
        details.extend(whereabouts::of_waiting(context, self.waits, &waiting_ranks));
        let during = Window::new(last.since_ns, context.meta.ranks[last.call.rank.index()].to_ns);
        Some(Problem {
            sites: context.sites(blocked.iter().map(|it| &it.blocked.call).chain(&related)),
            calls: ranks
                .iter()
                .flat_map(|&rank| self.waits.of_rank(rank))
                .flat_map(|it| self.calls(it))
                .collect(),
            details,
            count: group.cycles,
            ranks,
            waiting_ranks,
            ..Problem::new(Kind::Deadlock, text, (last.call.rank, last.call.thread), during)
        })
    }

    fn line(&self, wait: &Wait, calls: &FoundCalls) -> String {
        let line = whereabouts::in_full(self.context, self.waits, wait);
        let requests = (wait.needs.iter().filter(|need| !need.is_met).map(|need| need.operation))
            .filter(|row| row.kind != PendingKind::Probe && row.call != wait.blocked.call.call);
        let begun =
            distinct(requests.map(|row| self.context.describe(&calls.get((row.rank, row.call)))));
        match &begun[..] {
            [] => line,
            _ => format!("{line}; begun by {}", begun[..begun.len().min(3)].join(" and ")),
        }
    }

    fn calls(&self, wait: &Wait) -> Vec<BlockedCall> {
        let Call { rank, thread, function, .. } = wait.blocked.call;
        let unmet = wait.needs.iter().filter(|need| !need.is_met).map(|need| need.operation);
        let rows = unmet.chain(wait.needs.is_empty().then(Default::default));
        rows.map(|row| BlockedCall {
            rank,
            thread,
            function: function.to_string(),
            site: self.context.site(&wait.blocked.call),
            peer: row.peer,
            tag: row.tag,
            comm: row.comm.map(|comm| self.context.comms.name(comm)),
        })
        .collect()
    }

    fn cause(&self, cycle: &'a [Rank], calls: &FoundCalls) -> Option<String> {
        let context = self.context;
        if let Some((need, NearMiss { channel, send, differs_in })) = self.near_miss(cycle) {
            let row = need.operation;
            return Some(format!(
                "Near miss, with the wrong {differs_in}: rank {} asks for {}, and rank {}'s {} sent it a message with tag {} on {}.",
                row.rank,
                context.envelope(row.peer?, row.tag?, row.comm?),
                channel.src,
                context.describe(&calls.get(send)),
                channel.tag,
                context.comms.name(channel.comm)
            ));
        }
        let is_done = |rank: &Rank| {
            self.waits.of_rank(*rank).iter().all(|it| it.blocked.call.function == "MPI_Finalize")
        };
        let place = |rank| match self.waits.of_rank(rank).first() {
            Some(wait) => format!("is {}", whereabouts::place(context, wait)),
            None => "has finished".to_owned(),
        };
        let meetings = self.needs_of(cycle).filter_map(|need| need.meeting);
        // The few are more likely wrong than the many.
        if let Some(number) = meetings.min_by_key(|&it| self.waits.meetings.all[it].absent.len()) {
            let meeting = &self.waits.meetings.all[number];
            let absent: Vec<_> = meeting
                .absent
                .iter()
                .copied()
                .filter(|it| cycle.binary_search(it).is_ok())
                .collect();
            let (first, function) = (*absent.first()?, meeting.function);
            return Some(match meeting.others.iter().find(|row| row.rank == first) {
                Some(row) if row.function == function => {
                    format!(
                        "Rank {first} names root {} where others name {}.",
                        row.root?, meeting.root?
                    )
                }
                Some(row) => format!(
                    "Rank {first} skipped {function}, and called {} in its place.",
                    row.function
                ),
                None if is_done(&first) && meeting.absent.len() > meeting.present => format!(
                    "Most ranks reached MPI_Finalize without this {function}, which may be one too many."
                ),
                None => format!(
                    "{} skipped {function}{}: rank {first} {}.",
                    capitalised(in_words(&absent)),
                    if is_done(&first) { "" } else { ", or would call it too late" },
                    place(first)
                ),
            });
        }
        if self.needs_of(cycle).all(|need| need.operation.peer == Some(ANY)) {
            return Some("No rank is left to send the message.".to_owned());
        }
        if let Some(rank) = cycle.iter().copied().find(is_done) {
            let sends = self.needs_of(cycle).all(|need| need.operation.kind == PendingKind::Send);
            let verb = if sends { "receiving" } else { "sending" };
            return Some(format!("Rank {rank} reached MPI_Finalize without {verb} the message."));
        }
        let all_are = |kind| self.needs_of(cycle).all(|need| need.operation.kind == kind);
        let advice = "Use MPI_Sendrecv or nonblocking calls, or let one of them";
        match () {
            () if cycle.len() == 1 => {
                Some("Begin the other end first, with a nonblocking call.".to_owned())
            }
            () if all_are(PendingKind::Send) => {
                Some(format!("Each sends before it receives. {advice} receive first."))
            }
            () if all_are(PendingKind::Receive) => {
                Some("Each expects a message that the other has not sent.".to_owned())
            }
            () => None,
        }
    }
}
