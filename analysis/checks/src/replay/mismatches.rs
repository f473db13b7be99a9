//! Collectives whose members disagree in kind, root, size or [contents](super::contributions), or that a member left out.

use std::collections::BTreeMap;

use rankscope_calls::Flow;
use rankscope_graph::memory::{Collectives, Part, Series};
use rankscope_text::format::{caller, count};
use rankscope_trace::rows::{Call, Collective};
use rankscope_trace::{Name, Rank, TraceError};

use super::contributions::{Contributions, Disagreement, disagreement};
use super::engine::call_id;
use crate::context::Context;
use crate::problem::{Kind, Problem};
use crate::words::{abridged, distinct, grouped, in_words, subject};

enum Fault {
    Kind,
    Root,
    Size,
    Contents(Disagreement),
    Skipped(Vec<Rank>),
}

pub fn problems(context: &Context, collectives: &Collectives) -> Result<Vec<Problem>, TraceError> {
    let (contributions, mut faulty) = (Contributions::of(context)?, Vec::new());
    let mut shifted = None;
    for parts in collectives.all.iter().map(|collective| collectives.parts_of(collective)) {
        let series = Some((parts[0].comm, parts[0].series));
        let is_checked = shifted != series && !matches!(parts[0].series, Series::Fences(_));
        if is_checked && let Some(fault) = fault(context, parts, contributions.rows(&parts[0])) {
            // After this, the members' calls may be out of step for good.
            shifted = series.filter(|_| matches!(fault, Fault::Kind | Fault::Skipped(_)));
            faulty.push((fault, parts));
        }
    }
    let id = |part: &Part| call_id(part.rank, Some(part.call));
    let found = context.find(faulty.iter().flat_map(|(_, parts)| *parts).map(id))?;
    let mut problems = BTreeMap::new();
    for (fault, parts) in faulty {
        let calls: Vec<_> = parts.iter().map(|part| found.get(id(part))).collect();
        let lines = distinct(calls.iter().map(|call| context.point(call)));
        let problem = (problems.entry(lines))
            .and_modify(|problem: &mut Problem| problem.count += 1)
            .or_insert_with(|| {
                problem(context, &fault, parts, &calls, contributions.rows(&parts[0]))
            });
        let may_abort =
            !matches!(fault, Fault::Skipped(_) | Fault::Contents(Disagreement::Operator));
        problem.is_fatal |= may_abort && parts.iter().any(|part| context.has_died_in(id(part)));
        let skippers = if let Fault::Skipped(ranks) = &fault { &ranks[..] } else { &[] };
        let members = parts.iter().map(|part| &part.rank);
        problem.ranks = distinct(members.chain(skippers).chain(&problem.ranks).copied());
    }
    Ok(problems.into_values().collect())
}

fn problem(
    context: &Context,
    fault: &Fault,
    parts: &[Part],
    calls: &[Call],
    rows: &[Collective],
) -> Problem {
    let row = |rank| rows.binary_search_by_key(&rank, |row| row.rank).ok().map(|at| &rows[at]);
    let element = |datatype: Option<u32>| Some(context.signatures.first_element(datatype?)?.0);
    let contents = |part: &Part| {
        let (Fault::Contents(disagreement), row) = (fault, row(part.rank)?) else { return None };
        Some(match disagreement {
            Disagreement::Operator => format!(" with {}", caller(&row.operator?)),
            Disagreement::InPlace => {
                if row.in_place { " in place" } else { " not in place" }.to_owned()
            }
            Disagreement::BlockSize(_) => format!(
                ", to send {} bytes and receive {}",
                count(row.bytes_sent),
                count(row.bytes_received)
            ),
            Disagreement::Type(..) | Disagreement::BlockType => {
                let names = distinct(
                    [row.send_type, row.recv_type]
                        .into_iter()
                        .filter_map(|datatype| Some(element(datatype)?.as_str())),
                );
                (!names.is_empty())
                    .then(|| format!(" with data that begins with {}", names.join(" and ")))?
            }
        })
    };
    let mut alike = grouped(parts.iter().zip(calls).map(|(part, call)| {
        let argument = match (fault, part.root) {
            (Fault::Root, Some(root)) => format!(" with root {root}"),
            (Fault::Size, _) => {
                let sizes =
                    Vec::from_iter(distinct(blocks_of(context, part)).into_iter().map(count));
                format!(" with {} bytes for each rank", sizes.join(" and "))
            }
            _ => contents(part).unwrap_or_default(),
        };
        (context.describe(call) + &argument, part.rank)
    }));
    alike.sort_by_key(|(_, ranks)| ranks[0]);
    let lines =
        alike.iter().map(|(call, ranks)| format!("{} {call}", subject(ranks, "calls", "call")));
    let Part { instance, comm, .. } = parts[0];
    let which = format!("collective {} on {}", count(instance + 1), context.comm_name(comm));
    let functions = distinct(parts.iter().map(|part| part.function.as_str())).join(" and ");
    let text = match fault {
        Fault::Kind => format!("The ranks disagree on the kind of {which}: {functions}."),
        Fault::Root => format!("The ranks disagree on the root of {functions}, {which}."),
        Fault::Size => format!("The ranks disagree on the size of {functions}, {which}."),
        Fault::Contents(Disagreement::Operator) => {
            format!("The ranks disagree on the operator of {functions}, {which}.")
        }
        Fault::Contents(Disagreement::InPlace) => {
            format!("Only some ranks pass MPI_IN_PLACE to {functions}, {which}; all or none must.")
        }
        Fault::Contents(Disagreement::Type(difference, [sender, receiver])) => {
            format!(
                "In {functions}, {which}, from rank {sender} to rank {receiver}, {}.",
                difference.describe()
            )
        }
        Fault::Contents(Disagreement::BlockType) => {
            format!(
                "In {functions}, {which}, some block is received as another datatype than it is sent as."
            )
        }
        Fault::Contents(Disagreement::BlockSize(pair)) => {
            let pair = pair.map(|([sender, receiver], excess)| {
                let (bytes, more) =
                    (count(excess.unsigned_abs()), if excess > 0 { "more" } else { "fewer" });
                format!(
                    " Rank {sender} sends rank {receiver} {bytes} bytes {more} than that expects."
                )
            });
            format!(
                "The ranks disagree on the counts of {functions}, {which}.{}",
                pair.unwrap_or_default()
            )
        }
        Fault::Skipped(ranks) => {
            format!("{functions}, {which}, was skipped by {}.", in_words(ranks))
        }
    };
    let is_of_types =
        matches!(fault, Fault::Contents(Disagreement::Type(..) | Disagreement::BlockType));
    let problem = Problem::at(
        if is_of_types { Kind::TypeMismatch } else { Kind::CollectiveMismatch },
        text,
        &calls[0],
    );
    let collective = (parts[0].series == Series::Plain).then_some((comm, instance));
    Problem { sites: context.sites(calls), details: abridged(lines), collective, ..problem }
}

fn fault(context: &Context, parts: &[Part], rows: &[Collective]) -> Option<Fault> {
    let (comm, contents) = (parts[0].comm, || disagreement(context, rows).map(Fault::Contents));
    // A rank whose arguments were invalid has no sizes.
    let is_refused = |part: &Part| {
        context.misused.contains(&(part.rank, part.function))
            && part.bytes_sent + part.bytes_received == 0
    };
    if differ(parts.iter().map(|part| part.function)) {
        return Some(Fault::Kind);
    } else if differ(parts.iter().filter_map(|part| part.root)) {
        return Some(Fault::Root);
    } else if parts.iter().any(is_refused) {
        return None;
    } else if let Some(fault @ Fault::Contents(Disagreement::Type(..))) = contents() {
        return Some(fault);
    } else if !context.comms.is_inter(comm)
        && !context.comms.has_outsiders(comm)
        && parts.iter().all(|part| context.has_every_call(part.rank))
        && differ(parts.iter().flat_map(|part| blocks_of(context, part)))
    {
        return Some(Fault::Size);
    } else if let Some(fault) = contents() {
        return Some(fault);
    } else if parts.len() >= context.comms.size(comm) as usize {
        return None;
    }
    let present = distinct(parts.iter().map(|part| part.rank));
    let has_skipped = |&rank: &Rank| {
        present.binary_search(&rank).is_err()
            && context.has_finalized(rank)
            && context.has_every_call(rank)
    };
    let skippers = distinct(context.comms.members(comm).map(|(rank, _)| rank).filter(has_skipped));
    (!skippers.is_empty()).then_some(Fault::Skipped(skippers))
}

fn differ<T: PartialEq>(mut values: impl Iterator<Item = T>) -> bool {
    values.next().is_some_and(|first| values.any(|value| value != first))
}

fn blocks_of(context: &Context, part: &Part) -> impl Iterator<Item = u64> + use<> {
    blocks(
        context,
        (part.function, part.comm),
        part.root == Some(part.rank),
        [part.bytes_sent, part.bytes_received],
    )
}

/// The bytes that a member sends to each receiver and takes from each sender, where MPI wants
/// them all equal.
pub fn blocks(
    context: &Context,
    (function, comm): (Name, u32),
    is_root: bool,
    [sent, received]: [u64; 2],
) -> impl Iterator<Item = u64> + use<> {
    use Flow::*;
    let size = u64::from(context.comms.size(comm).max(1));
    let function = context.function(function).filter(|function| !function.has_varying_counts());
    let [out, into] = match function.and_then(|function| function.flow()) {
        Some(Broadcast | Reduce | Allreduce | Scan | Exscan) => [Some(sent.max(received)), None],
        Some(Gather) => [Some(sent), is_root.then_some(received / size)],
        Some(Scatter) => [is_root.then_some(sent / size), Some(received)],
        Some(Allgather) => [Some(sent), Some(received / size)],
        Some(Alltoall) => [Some(sent / size), Some(received / size)],
        _ => [None, None],
    };
    out.into_iter().chain(into)
}
