//! Collectives whose members disagree in kind, root or size, or that a member left out.

use std::collections::BTreeMap;

use rankscope_calls::{Class, Flow, Role};
use rankscope_text::format::count;
use rankscope_trace::{Rank, TraceError};

use super::meetings::{Meetings, Part, Series};
use crate::context::{Context, abridged, in_words, subject};
use crate::problem::{Kind, Problem, distinct};

enum Fault {
    Kind,
    Root,
    Size,
    Skipped(Vec<Rank>),
}

pub fn problems(
    context: &Context,
    meetings: &Meetings,
    finalized: &[Rank],
) -> Result<Vec<Problem>, TraceError> {
    let (mut faulty, mut shifted) = (Vec::new(), None);
    for parts in meetings.all.iter().map(|meeting| meetings.parts_of(meeting)) {
        let series = Some((parts[0].comm, parts[0].series));
        if shifted == series || matches!(parts[0].series, Series::Fences(_)) {
            continue;
        }
        if let Some(fault) = fault(context, parts, finalized) {
            // After this, the members' calls may be out of step for good.
            shifted = series.filter(|_| matches!(fault, Fault::Kind | Fault::Skipped(_)));
            faulty.push((fault, parts));
        }
    }
    let id = |part: &Part| (part.rank, part.call.0.into());
    let calls = context.find(faulty.iter().flat_map(|it| it.1).map(id))?;
    let mut problems = BTreeMap::<_, Problem>::new();
    for (fault, parts) in faulty {
        let lines = distinct(parts.iter().map(|part| context.point(&calls.get(id(part)))));
        let skippers = if let Fault::Skipped(ranks) = &fault { &ranks[..] } else { &[] };
        let ranks = parts.iter().map(|part| part.rank).chain(skippers.iter().copied());
        if let Some(problem) = problems.get_mut(&lines) {
            problem.count += 1;
            problem.ranks = distinct(ranks.chain(problem.ranks.iter().copied()));
            continue;
        }
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for part in parts {
            let argument = match (&fault, part.root) {
                (Fault::Root, Some(root)) => format!(" with root {root}"),
                (Fault::Size, _) => {
                    let sizes: Vec<_> =
                        distinct(blocks(context, part)).into_iter().map(count).collect();
                    format!(" with {} bytes for each rank", sizes.join(" and "))
                }
                _ => String::new(),
            };
            alike
                .entry(context.describe(&calls.get(id(part))) + &argument)
                .or_default()
                .push(part.rank);
        }
        let mut alike = Vec::from_iter(alike);
        alike.sort_by_key(|(_, ranks)| ranks[0]);
        let details = abridged(
            alike.iter().map(|(call, ranks)| format!("{} {call}", subject(ranks, "calls", "call"))),
        );
        let which = format!(
            "collective {} on {}",
            count(parts[0].instance + 1),
            context.comms.name(parts[0].comm)
        );
        let functions = distinct(parts.iter().map(|part| part.function.as_str())).join(" and ");
        let text = match &fault {
            Fault::Kind => format!("The ranks disagree on the kind of {which}: {functions}."),
            Fault::Root => format!("The ranks disagree on the root of {functions}, {which}."),
            Fault::Size => format!("The ranks disagree on the size of {functions}, {which}."),
            Fault::Skipped(ranks) => {
                format!("{functions}, {which}, was skipped by {}.", in_words(ranks))
            }
        };
        let members: Vec<_> = parts.iter().map(|part| calls.get(id(part))).collect();
        let problem = Problem {
            ranks: distinct(ranks),
            sites: context.sites(&members),
            details,
            ..Problem::at(Kind::CollectiveMismatch, text, &members[0])
        };
        problems.insert(lines, problem);
    }
    Ok(problems.into_values().collect())
}

fn fault(context: &Context, parts: &[Part], finalized: &[Rank]) -> Option<Fault> {
    let comm = parts[0].comm;
    if differ(parts.iter().map(|part| part.function)) {
        return Some(Fault::Kind);
    } else if differ(parts.iter().filter_map(|part| part.root)) {
        return Some(Fault::Root);
    } else if !context.comms.is_inter(comm)
        && !context.comms.has_outsiders(comm)
        && parts.iter().all(|part| context.has_every_call(part.rank))
        && differ(parts.iter().flat_map(|part| blocks(context, part)))
    {
        return Some(Fault::Size);
    } else if parts.len() >= context.comms.size(comm) as usize {
        return None;
    }
    let present = distinct(parts.iter().map(|part| part.rank));
    let has_skipped = |rank: &Rank| {
        present.binary_search(rank).is_err()
            && finalized.binary_search(rank).is_ok()
            && context.has_every_call(*rank)
    };
    let skippers = distinct(context.comms.members(comm).map(|it| it.0).filter(has_skipped));
    (!skippers.is_empty()).then_some(Fault::Skipped(skippers))
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|value| value != first))
}

/// The bytes that a member sends to each receiver and takes from each sender, where MPI wants
/// them all equal.
fn blocks(context: &Context, part: &Part) -> impl Iterator<Item = u64> + use<> {
    let (size, is_root) =
        (u64::from(context.comms.size(part.comm).max(1)), part.root == Some(part.rank));
    let (sent, received) = (part.bytes_sent, part.bytes_received);
    let function = context.function(part.function);
    let has_one_count =
        function.filter(|it| !it.has(Role::SendCounts) && !it.has(Role::RecvCounts));
    let [out, into] = match has_one_count.map(|function| function.class) {
        Some(Class::Collective(
            Flow::Broadcast | Flow::Reduce | Flow::Allreduce | Flow::Scan | Flow::Exscan,
        )) => [Some(sent.max(received)), None],
        Some(Class::Collective(Flow::Gather)) => [Some(sent), is_root.then_some(received / size)],
        Some(Class::Collective(Flow::Scatter)) => [is_root.then_some(sent / size), Some(received)],
        Some(Class::Collective(Flow::Allgather)) => [Some(sent), Some(received / size)],
        Some(Class::Collective(Flow::Alltoall)) => [Some(sent / size), Some(received / size)],
        _ => [None, None],
    };
    out.into_iter().chain(into)
}
