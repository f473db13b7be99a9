//! Finds accesses to a window's memory that conflict, and that nothing orders.

mod history;
mod order;

use std::collections::BTreeMap;

use rankscope_graph::memory::OrderedGraph;
use rankscope_trace::rows::{Call, Effect, WindowAccess, WindowMemory};
use rankscope_trace::{Rank, TraceError};
use rustc_hash::FxHashMap;

use self::history::{History, Race};
use self::order::Order;
use crate::context::Context;
use crate::problem::{Checked, Kind, Problem};
use crate::windows::memories;
use crate::words::distinct;

pub fn check(
    context: &Context,
    graph: Option<&OrderedGraph>,
    checked: &mut Checked,
) -> Result<(), TraceError> {
    let table = context.trace.table::<WindowAccess>()?;
    if context.called(|function| function.is_one_sided()).is_empty() {
        return Ok(());
    }
    let obstacle = if !context.meta.buffers {
        Some("record with --buffers for that")
    } else if !context.ranks().all(|rank| context.has_every_call(rank)) {
        Some("calls are missing from the trace")
    } else {
        (table.rows() > context.options.most_replayed / 4)
            .then_some("the trace has too many accesses")
    };
    if let Some(obstacle) = obstacle {
        checked.note(format!("Races between one-sided calls were not looked for; {obstacle}."));
        return Ok(());
    }
    let Some(graph) = graph else { return Ok(()) };
    let (memories, mut accesses) = (memories(context)?, table.read_all()?);
    let late = accesses.extract_if(.., |row| row.effect == Effect::LateNews);
    let late = FxHashMap::from_iter(late.map(|row| ((row.rank, row.from_ns), row.until_ns)));
    accesses.retain(|row| row.rank.max(row.target).index() < context.meta.ranks.len());
    let mut history = History::new(context, &accesses, &memories, late);
    Order::of(context, graph, &accesses)?
        .sweep(|index, clock, guard| history.add(index, clock, guard));
    if history.is_exhausted() {
        checked.note(
            "The search for one-sided races was given up partway, since too many accesses overlap.",
        );
    }
    let mut problems = BTreeMap::new();
    for Race { pair, address, count } in history.races() {
        let rows = pair.map(|index| &accesses[index]);
        let lines = distinct(
            rows.map(|row| (row.function.map(|name| name.as_str()), context.site(&call(row)))),
        );
        let found =
            problems.entry(lines).or_insert_with(|| problem(context, rows, address, &memories));
        found.count += count;
        found.ranks = distinct(found.ranks.iter().copied().chain(rows.map(|row| row.rank)));
    }
    checked.problems.extend(problems.into_values());
    if context.meta.data_races.is_none() {
        checked.note("The program's own loads and stores were not compared with its one-sided calls; compile and link with `rankscope instrument` for that.");
    }
    Ok(())
}

fn call(row: &WindowAccess) -> Call {
    let function = row.function.unwrap_or_default();
    Call { rank: row.rank, function, site: row.site, start_ns: row.from_ns, ..Call::default() }
}

fn problem(
    context: &Context,
    rows: [&WindowAccess; 2],
    address: u64,
    memories: &FxHashMap<(u32, Rank), WindowMemory>,
) -> Problem {
    let [earlier, later] = rows.map(|row| {
        let what = match (row.effect, row.function) {
            (Effect::Write, None) => "store",
            (_, None) => "load",
            (Effect::Write, _) => "write",
            (Effect::AtomicWrite, _) => "update",
            _ => "read",
        };
        let place = match row.function {
            Some(_) => format!("by {}", context.describe(&call(row))),
            None => format!(
                "at {}",
                context.site(&call(row)).unwrap_or_else(|| "an unknown line".to_owned())
            ),
        };
        format!("rank {}'s {what} {place}", row.rank)
    });
    let (target, object) = (rows[0].target, rows[0].object.or(rows[1].object).unwrap_or_default());
    let memory = memories.get(&(object, target)).filter(|memory| memory.bytes.is_some());
    let place = memory.map_or(format!("the address {address:#x}"), |memory| {
        format!("byte {}", address.wrapping_sub(memory.base))
    });
    let mut text = format!(
        "Nothing orders {earlier} and {later}. Both access {place} of rank {target} in {}.",
        context.object_name(object)
    );
    if rows.iter().all(|row| matches!(row.effect, Effect::AtomicRead | Effect::AtomicWrite)) {
        text += " They are atomic only with the same datatype at the same boundaries.";
    }
    let calls = rows.map(call);
    Problem {
        sites: context.sites(&calls),
        count: 0,
        ..Problem::at(Kind::RmaRace, text, &calls[1])
    }
}
