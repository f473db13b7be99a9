//! The parts of `meta.json` that follow from the ranks and the tables.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_trace::{Category, FORMAT_VERSION, Function, Meta, RankInfo, Warning};

use crate::device::DeviceFacts;
use crate::function::Named;

/// By table.
pub type RowCounts = BTreeMap<String, u64>;

pub fn add_rows(all: &mut RowCounts, of_part: RowCounts) {
    of_part.into_iter().for_each(|(table, rows)| *all.entry(table).or_default() += rows);
}

/// `functions` may repeat.
pub fn describe(ranks: Vec<RankInfo>, functions: impl Iterator<Item = Named>, end_ns: i64) -> Meta {
    let by_name = BTreeMap::from_iter(functions.map(|function| (function.name, function.known)));
    let functions = by_name.into_iter().map(|(name, known)| Function {
        name,
        category: known.map_or(Category::Other, |known| known.category()),
    });
    Meta {
        format_version: FORMAT_VERSION,
        complete: ranks.iter().all(|rank| rank.complete),
        end_ns,
        last_ns: ranks.iter().map(|rank| rank.to_ns).fold(end_ns, i64::max),
        functions: functions.collect(),
        ranks,
        ..Meta::default()
    }
}

/// Adds what is known of each rank's GPUs.
pub fn describe_devices<'a>(meta: &mut Meta, ranks: impl Iterator<Item = &'a DeviceFacts>) {
    let (mut names, mut crowded) = (BTreeSet::new(), Vec::new());
    for ((rank, info), facts) in (0..).zip(&mut meta.ranks).zip(ranks) {
        info.streams.clone_from(&facts.streams);
        names.extend(&facts.names);
        crowded.extend(facts.has_too_many_streams.then_some(rank));
    }
    meta.device_names = names.into_iter().collect();
    meta.warnings.extend((!crowded.is_empty()).then_some(Warning::TooManyStreams(crowded)));
}

type Counted = (u64, fn(u64) -> Warning);

/// Those whose count is above 0.
pub fn counted_warnings(all: &[Counted]) -> Vec<Warning> {
    all.iter().filter(|(count, _)| *count > 0).map(|(count, warning)| warning(*count)).collect()
}
