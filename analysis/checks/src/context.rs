//! What every check looks up in a trace, and the words for it.

use rankscope_calls::{Class, FUNCTIONS, Function};
use rankscope_trace::rows::{ANY, Call};
use rankscope_trace::{Label, Meta, Rank, RankInfo, Trace, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use rankscope_graph::communicators::Communicators;
use rankscope_query::names::{Names, Point};
use rankscope_query::scan::fold_chunks;
use rankscope_query::selection::RankSet;

/// A rank, and the number of one of its calls.
pub type CallId = (Rank, u64);

pub struct Context<'a> {
    pub trace: &'a Trace,
    pub meta: &'a Meta,
    pub names: Names,
    pub comms: Communicators,
    functions: FxHashMap<Label, &'static Function>,
}

pub struct FoundCalls(FxHashMap<CallId, Call>);

impl FoundCalls {
    /// A damaged table may lack the call.
    pub fn get(&self, (rank, call): CallId) -> Call {
        let unknown = || Call { rank, call, function: "an unknown call".into(), ..Call::default() };
        self.0.get(&(rank, call)).copied().unwrap_or_else(unknown)
    }
}

impl<'a> Context<'a> {
    pub fn of(trace: &'a Trace) -> Result<Self, TraceError> {
        Ok(Self {
            trace,
            meta: trace.meta(),
            names: Names::of(trace)?,
            comms: Communicators::of(trace)?,
            functions: FUNCTIONS.iter().map(|it| (it.name.into(), it)).collect(),
        })
    }

    pub fn ranks(&self) -> impl Iterator<Item = (Rank, &'a RankInfo)> + use<'a> {
        (0..).map(Rank).zip(&self.meta.ranks)
    }

    pub fn has_every_call(&self, rank: Rank) -> bool {
        self.meta.ranks.get(rank.index()).is_some_and(|info| info.has_every_call)
    }

    pub fn function(&self, name: Label) -> Option<&'static Function> {
        self.functions.get(&name).copied()
    }

    pub fn class(&self, name: Label) -> Option<Class> {
        Some(self.function(name)?.class)
    }

    pub fn find(&self, wanted: impl IntoIterator<Item = CallId>) -> Result<FoundCalls, TraceError> {
        let wanted: FxHashSet<_> = wanted.into_iter().collect();
        let ranks = super::problem::distinct(wanted.iter().map(|id| id.0));
        let (table, mut found) = (self.trace.table::<Call>()?, FxHashMap::default());
        let is_wanted = |row: &&Call| wanted.contains(&(row.rank, row.call));
        let search = |chunk: &rankscope_trace::Chunk| {
            let next = ranks.get(ranks.partition_point(|rank| rank < chunk.ranks.start()));
            let (mut has_any, mut rows) = (false, Vec::new());
            if next.is_some_and(|rank| chunk.ranks.contains(rank)) {
                table.scan_chunk(chunk, Some(&["rank", "call"]), |batch| {
                    has_any = has_any || batch.iter().any(|row| is_wanted(&row))
                })?;
            }
            if has_any {
                table
                    .scan_chunk(chunk, None, |batch| rows.extend(batch.iter().filter(is_wanted)))?;
            }
            Ok(rows)
        };
        fold_chunks(&table, search, |rows: Vec<Call>| {
            found.extend(rows.into_iter().map(|row| ((row.rank, row.call), row)))
        })?;
        Ok(FoundCalls(found))
    }

    pub fn point(&self, call: &Call) -> Point {
        self.names.point(call.function, call.site)
    }

    /// Such as `MPI_Send (halo.c:88)`.
    pub fn describe(&self, call: &Call) -> String {
        self.names.describe(self.point(call))
    }

    pub fn site(&self, call: &Call) -> Option<String> {
        self.names.location(self.point(call)).map(str::to_owned)
    }

    /// In the order given, each once.
    pub fn sites<'c>(&self, calls: impl IntoIterator<Item = &'c Call>) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let sites = calls.into_iter().filter_map(|call| self.site(call));
        sites.filter(|site| seen.insert(site.clone())).collect()
    }

    /// Such as `rank 2, tag 7, on MPI_COMM_WORLD`.
    pub fn envelope(&self, peer: i32, tag: i32, comm: u32) -> String {
        let name = |noun, value| match value {
            ANY => format!("any {noun}"),
            _ => format!("{noun} {value}"),
        };
        format!("{}, {}, on {}", name("rank", peer), name("tag", tag), self.comms.name(comm))
    }
}

/// Such as `ranks 0 and 2`.
pub fn in_words<'r>(ranks: impl IntoIterator<Item = &'r Rank>) -> String {
    RankSet::from_iter(ranks.into_iter().map(|rank| rank.0)).in_words()
}

/// The ranks, and the form of a verb that agrees with them.
pub fn subject(ranks: &[Rank], singular: &str, plural: &str) -> String {
    let is_one = ranks.iter().all(|rank| *rank == ranks[0]);
    format!("{} {}", in_words(ranks), if is_one { singular } else { plural })
}

pub fn capitalised(mut text: String) -> String {
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    text
}

/// The first few, and a line for the rest.
pub fn abridged(lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    const MOST: usize = 8;
    let hidden = lines.len().saturating_sub(MOST + 1);
    match hidden {
        0 => lines.collect(),
        _ => lines.take(MOST).chain([format!("… and {} more", hidden + 1)]).collect(),
    }
}
