//! Puts deadlocks into words, each with its likely cause.

use std::collections::BTreeMap;

use rankscope_graph::{CallId, FoundCalls};
use rankscope_query::Window;
use rankscope_trace::rows::{ANY, Call, Pending, PendingKind};
use rankscope_trace::{Rank, TraceError};

use super::collectives::OpenCollective;
use super::graph::Deadlocks;
use super::needs::{Hang, Need, Partners, Wait};
use super::objects::Favour;
use super::whereabouts;
use crate::pending::NearMiss;
use crate::problem::{BlockedCall, Kind, Problem};
use crate::words::{abridged, capitalised, distinct, first_three, in_words, subject};

/// Searching for a near miss is slow, and one is enough.
const MOST_SUSPECTS: usize = 64;

/// Cycles through the same lines. The words describe the first.
struct Group<'a> {
    hang: &'a Hang<'a>,
    first_cycle: &'a [Rank],
    cycles: u64,
    ranks: Vec<Rank>,
    waiting: Vec<Rank>,
}

pub fn problems(hang: &Hang, deadlocks: &Deadlocks) -> Result<Vec<Problem>, TraceError> {
    let lines = |cycle: &Vec<Rank>| {
        let waits = cycle.iter().flat_map(|&rank| hang.waits(rank));
        distinct(waits.map(|wait| hang.context.point(&wait.blocked.call)))
    };
    let keys: Vec<_> = deadlocks.cycles.iter().map(lines).collect();
    let mut groups = BTreeMap::new();
    for (cycle, key) in deadlocks.cycles.iter().zip(&keys) {
        let new = Group { hang, first_cycle: cycle, cycles: 0, ranks: vec![], waiting: vec![] };
        let group = groups.entry(key).or_insert(new);
        group.first_cycle = group.first_cycle.min(cycle);
        group.cycles += 1;
        group.ranks.extend(cycle);
    }
    for &(rank, cycle) in &deadlocks.waiting {
        groups.entry(&keys[cycle]).and_modify(|group| group.waiting.push(rank));
    }
    let calls = hang.context.find(groups.values().flat_map(Group::related_calls))?;
    Ok(groups.values().filter_map(|group| group.problem(&calls)).collect())
}

/// The call that was given its peer and its tag.
fn begun_by(row: &Pending) -> CallId {
    (row.rank, row.init_call.unwrap_or(row.call))
}

/// The call that took it, and its target.
fn held_lock(need: &Need) -> Option<(CallId, Option<Rank>)> {
    let (Favour::Unlock(call, target), Partners::One(holder)) = (need.favour?, need.partners)
    else {
        return None;
    };
    Some(((holder, call), target))
}

impl Group<'_> {
    fn waits(&self) -> impl Iterator<Item = &Wait> {
        self.first_cycle.iter().flat_map(|&rank| self.hang.waits(rank))
    }

    fn needs(&self) -> impl Iterator<Item = &Need> {
        self.waits().flat_map(Wait::unmet)
    }

    fn is_in_cycle(&self, rank: &Rank) -> bool {
        self.first_cycle.binary_search(rank).is_ok()
    }

    fn is_done(&self, rank: Rank) -> bool {
        self.hang.waits(rank).iter().all(|wait| self.hang.context.is_finalize(&wait.blocked.call))
    }

    fn ended(&self) -> &'static str {
        if self.hang.context.meta.is_of_pvm() { "ended" } else { "reached MPI_Finalize" }
    }

    fn near_miss(&self) -> Option<(Pending, NearMiss)> {
        (self.needs().map(|need| need.operation))
            .filter(|row| matches!(row.kind, PendingKind::Receive | PendingKind::Probe))
            .take(MOST_SUSPECTS)
            .find_map(|row| Some((row, self.hang.context.pending.near_miss(&row)?)))
    }

    fn related_calls(&self) -> Vec<CallId> {
        let begun = self.needs().map(|need| begun_by(&need.operation));
        let locks = self.needs().filter_map(held_lock).map(|(call, _)| call);
        begun.chain(self.near_miss().map(|(_, miss)| miss.send)).chain(locks).collect()
    }

    /// The few are more likely wrong than the many.
    fn collective(&self) -> Option<&OpenCollective> {
        let all =
            self.needs().filter_map(|need| Some(&self.hang.collectives.all[need.collective?]));
        all.min_by_key(|open| (open.absent.len(), open.object.is_none()))
    }

    fn problem(&self, calls: &FoundCalls) -> Option<Problem> {
        let context = self.hang.context;
        let mut waits: Vec<_> = self.waits().collect();
        // Those in MPI_Finalize have the least to tell.
        waits.sort_by_key(|wait| wait.needs.is_empty());
        let with_needs = waits.iter().filter(|wait| !wait.needs.is_empty());
        let last = with_needs.map(|wait| wait.blocked).max_by_key(|blocked| blocked.since_ns)?;
        let places = distinct(waits.iter().map(|wait| context.describe(&wait.blocked.call)));
        let mut stuck = self.first_cycle.to_vec();
        // A task of PVM ends without waiting for the others.
        stuck.retain(|&rank| !(context.meta.is_of_pvm() && self.is_done(rank)));
        let who = capitalised(subject(&stuck, "waits", "wait"));
        let whom = match self.first_cycle.len() {
            all if all > stuck.len() => "ever",
            1 => "itself",
            _ => "each other",
        };
        let more = if places.len() > 3 { " and more" } else { "" };
        let mut text = format!("{who} for {whom}, in {}{more}.", first_three(&places));
        text.extend(self.cause(calls).map(|cause| format!(" {cause}")));
        if waits.iter().any(|wait| wait.blocked.polls) {
            text += " This holds unless the polling gives up.";
        }

        let related: Vec<_> = self.related_calls().into_iter().map(|id| calls.get(id)).collect();
        let mut details = abridged(waits.iter().map(|wait| self.line(wait, calls)));
        let [ranks, waiting_ranks] =
            [&self.ranks, &self.waiting].map(|ranks| distinct(ranks.clone()));
        let alike: Vec<_> = ranks.iter().copied().filter(|rank| !self.is_in_cycle(rank)).collect();
        if !alike.is_empty() {
            details.push(format!("{} in the same way", subject(&alike, "is stuck", "are stuck")));
        }
        details.extend(whereabouts::of_waiting(self.hang, &waiting_ranks));
        let all_waits = ranks.iter().flat_map(|&rank| self.hang.waits(rank));
        let during = Window::new(last.since_ns, context.info(last.call.rank).to_ns);
        Some(Problem {
            sites: context.sites(waits.iter().map(|wait| &wait.blocked.call).chain(&related)),
            calls: all_waits.flat_map(|wait| self.blocked_calls(wait)).collect(),
            details,
            count: self.cycles,
            ranks,
            waiting_ranks,
            collective: self
                .collective()
                .filter(|open| open.object.is_none())
                .map(|open| (open.comm, open.instance)),
            ..Problem::new(Kind::Deadlock, text, (last.call.rank, last.call.thread), during)
        })
    }

    fn line(&self, wait: &Wait, calls: &FoundCalls) -> String {
        let line = whereabouts::in_full(self.hang, wait);
        let begun = (wait.unmet().map(|need| need.operation))
            .filter(|row| row.kind != PendingKind::Probe && row.call != wait.blocked.call.call)
            .map(|row| self.hang.context.describe(&calls.get(begun_by(&row))));
        let begun = distinct(begun);
        if begun.is_empty() { line } else { format!("{line}; begun by {}", first_three(&begun)) }
    }

    fn blocked_calls(&self, wait: &Wait) -> Vec<BlockedCall> {
        let context = self.hang.context;
        let Call { rank, thread, function, .. } = wait.blocked.call;
        let call = |Pending { peer, tag, comm, .. }| {
            let site = context.site(&wait.blocked.call);
            let comm = comm.map(|comm| context.comm_name(comm));
            BlockedCall { rank, thread, function: function.to_string(), site, peer, tag, comm }
        };
        let rows = wait.unmet().map(|need| need.operation);
        rows.chain(wait.needs.is_empty().then(Pending::default)).map(call).collect()
    }

    fn cause(&self, calls: &FoundCalls) -> Option<String> {
        let context = self.hang.context;
        if let Some((row, NearMiss { channel, send, differs_in })) = self.near_miss() {
            return Some(format!(
                "Near miss, with the wrong {differs_in}: rank {} asks for {}, and rank {}'s {} sent it a message with tag {} on {}.",
                row.rank,
                context.envelope(row.peer?, row.tag?, row.comm?),
                channel.src,
                context.describe(&calls.get(send)),
                channel.tag,
                context.comm_name(channel.comm)
            ));
        }
        if let Some((lock @ (holder, _), target)) = self.needs().find_map(held_lock) {
            let target = target.map_or("all ranks".to_owned(), |target| format!("rank {target}"));
            let taken = context.describe(&calls.get(lock));
            return Some(format!(
                "Rank {holder} waits while it holds the lock on {target} from {taken}, which another asks for."
            ));
        }
        let all_are = |kind| self.needs().all(|need| need.operation.kind == kind);
        let cause = if let Some(collective) = self.collective() {
            return self.cause_in(collective);
        } else if self.needs().any(|need| need.favour.is_some()) {
            "Each MPI_Win_start needs its targets' MPI_Win_post, and each MPI_Win_wait its origins' MPI_Win_complete."
        } else if self.needs().all(|need| need.operation.peer == Some(ANY)) {
            "No rank is left to send the message."
        } else if let Some(rank) = self.first_cycle.iter().find(|&&rank| self.is_done(rank)) {
            let verb = if all_are(PendingKind::Send) { "receiving" } else { "sending" };
            &format!("Rank {rank} {} without {verb} the message.", self.ended())
        } else if self.first_cycle.len() == 1 {
            "Begin the other end first, with a nonblocking call."
        } else if all_are(PendingKind::Send) {
            "Each sends before it receives. Use MPI_Sendrecv or nonblocking calls, or let one of them receive first."
        } else {
            all_are(PendingKind::Receive)
                .then_some("Each expects a message that the other has not sent.")?
        };
        Some(cause.to_owned())
    }

    fn cause_in(&self, collective: &OpenCollective) -> Option<String> {
        let OpenCollective { function, root, present, others, .. } = collective;
        let absent: Vec<_> =
            collective.absent.iter().filter(|rank| self.is_in_cycle(rank)).collect();
        let first = **absent.first()?;
        let on = collective
            .object
            .map(|object| format!(" on {}", self.hang.context.object_name(object)));
        let function = &format!("{function}{}", on.unwrap_or_default());
        Some(match others.iter().find(|row| row.rank == first) {
            Some(row) if row.function == collective.function => {
                format!("Rank {first} names root {} where others name {}.", row.root?, (*root)?)
            }
            Some(row) => format!(
                "Rank {first} skipped {function}, and called {} in its place.",
                row.function
            ),
            None if self.is_done(first) && collective.absent.len() > *present => format!(
                "Most ranks {} without this {function}, which may be one too many.",
                self.ended()
            ),
            None => {
                let late = if self.is_done(first) { "" } else { ", or would call it too late" };
                let place = match self.hang.waits(first).first() {
                    Some(wait) => format!("is {}", whereabouts::place(self.hang, wait)),
                    None => "has finished".to_owned(),
                };
                format!(
                    "{} skipped {function}{late}: rank {first} {place}.",
                    capitalised(in_words(absent))
                )
            }
        })
    }
}
