//! Finds where ranks got out of step. One collective too many still matches the next few, if those
//! are alike, and the ranks stop only later.

use rankscope_graph::memory::{OrderedGraph, Part, Series};
use rankscope_text::format::count;
use rankscope_trace::TraceError;

use super::engine::call_id;
use crate::context::Context;
use crate::problem::Problem;

/// The most calls that one rank may be out of step by.
const MOST_EXTRA: usize = 8;
/// Of the members, so many are compared with the first.
const MOST_COMPARED: usize = 256;

pub fn explain(
    context: &Context,
    graph: &OrderedGraph,
    problems: &mut [Problem],
) -> Result<(), TraceError> {
    for problem in problems {
        let Some((comm, instance)) = problem.collective else { continue };
        let Some((parts, extra)) = first_difference(context, graph, comm, instance) else {
            continue;
        };
        let ids = parts.map(|part| call_id(part.rank, Some(part.call)));
        let found = context.find(ids)?;
        let calls = ids.map(|id| found.get(id));
        let [own, other] = calls
            .each_ref()
            .map(|call| format!("rank {} calls {}", call.rank, context.describe(call)));
        let calls_too_many =
            if extra == 1 { "one call".to_owned() } else { format!("{extra} calls") };
        problem.text += &format!(
            " The ranks' lines first differ at collective {}, where {own} and {other}. From there on, rank {} is {calls_too_many} behind.",
            count(parts[0].instance + 1),
            calls[0].rank
        );
        let first = context.sites(&calls);
        problem.sites.retain(|site| !first.contains(site));
        problem.sites.splice(..0, first);
    }
    Ok(())
}

/// The part of the rank with the extra calls, another rank's, and how many those are.
fn first_difference<'g>(
    context: &Context,
    graph: &'g OrderedGraph,
    comm: u32,
    instance: u64,
) -> Option<([&'g Part; 2], usize)> {
    let all = &graph.collectives.parts;
    let from = all.partition_point(|part| part.comm < comm);
    let earlier = all[from..].iter().take_while(|part| {
        (part.comm, part.series) == (comm, Series::Plain) && part.instance <= instance
    });
    let mut by_rank = vec![Vec::new(); context.meta.ranks.len()];
    earlier.for_each(|part| by_rank[part.rank.index()].push(part));
    let line = |part: &Part| graph.calls[part.rank.index()].point(part.call);
    let is_whole =
        |parts: &&Vec<&Part>| parts.first().is_some_and(|part| context.has_every_call(part.rank));
    let mut members = Vec::from_iter(by_rank.iter().filter(is_whole));
    // Those that are elsewhere at the end than the first are the telling ones.
    let first = *members.first()?;
    let end = |parts: &[&Part]| parts.get(instance as usize).map(|part| line(part));
    members.retain(|other| end(other) != end(first));
    let pairs =
        members.into_iter().take(MOST_COMPARED).flat_map(|other| [[first, other], [other, first]]);
    let shifts = pairs.flat_map(|pair| (1..=MOST_EXTRA).map(move |extra| (pair, extra)));
    let found = shifts.filter_map(|([behind, ahead], extra)| {
        let shifted = behind.get(extra..).filter(|_| behind.len() as u64 == instance + 1)?;
        let pairs = shifted.iter().zip(ahead).rev().filter(|_| ahead.len() >= shifted.len());
        let alike = pairs.take_while(|(a, b)| line(a) == line(b)).count();
        let at = (shifted.len() - alike..instance as usize)
            .take_while(|&at| at < ahead.len())
            .find(|&at| line(behind[at]) != line(ahead[at]))?;
        // The first of the shifted calls must come right after the extra ones.
        (at < shifted.len()).then_some((alike, [behind[at], ahead[at]], extra))
    });
    let rank = |parts: [&Part; 2]| parts.map(|part| part.rank);
    found
        .min_by_key(|&(alike, parts, extra)| (std::cmp::Reverse(alike), extra, rank(parts)))
        .map(|(_, parts, extra)| (parts, extra))
}
