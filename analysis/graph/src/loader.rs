//! What the calls, messages and collectives of a trace are read with.

use std::collections::BTreeSet;

use rankscope_calls::{Class, FUNCTIONS, Function};
use rankscope_query::names::{Landmark, Names, Point};
use rankscope_trace::rows::{Call, Collective, Message, Region};
use rankscope_trace::{Meta, Name, Rank, Trace, TraceError, view};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::communicators::Communicators;
use crate::rules::Pattern;

view! { RegionName of regions { name, kind } }
view! { CallPlace of calls { rank, call, function, site, start_ns } }
view! { CallKey of calls { rank, call } }

/// A rank, and the number of one of its calls.
pub type CallId = (Rank, u64);

pub struct Loader<'a> {
    pub trace: &'a Trace,
    pub meta: &'a Meta,
    pub names: Names,
    pub comms: Communicators,
    functions: FxHashMap<Name, &'static Function>,
}

impl<'a> Loader<'a> {
    pub fn new(trace: &'a Trace) -> Result<Self, TraceError> {
        Ok(Self {
            trace,
            meta: trace.meta(),
            names: Names::of(trace)?,
            comms: Communicators::of(trace)?,
            functions: FUNCTIONS.iter().map(|function| (function.name.into(), function)).collect(),
        })
    }

    #[inline]
    pub fn function(&self, name: Name) -> Option<&'static Function> {
        self.functions.get(&name).copied()
    }

    #[inline]
    pub fn class(&self, name: Name) -> Option<Class> {
        Some(self.function(name)?.class)
    }

    pub fn pattern(&self, function: Name, comm: u32) -> Option<Pattern> {
        Pattern::of(self.function(function)?, self.comms.is_inter(comm))
    }

    /// The names of those functions that the trace has calls of.
    pub fn called(&self, is_wanted: impl Fn(&Function) -> bool) -> Vec<Name> {
        let names = self.meta.functions.iter().map(|function| function.name);
        names.filter(|&name| self.function(name).is_some_and(&is_wanted)).collect()
    }

    /// Of the calls, the messages or the parts in collectives, whichever are most.
    pub fn most_rows(&self) -> Result<u64, TraceError> {
        let calls = self.trace.table::<Call>()?.rows();
        let messages = self.trace.table::<Message>()?.rows();
        Ok(calls.max(messages).max(self.trace.table::<Collective>()?.rows()))
    }

    pub fn was_paused(&self) -> Result<bool, TraceError> {
        let mut was_paused = false;
        self.trace.table()?.for_each(|region: &RegionName| {
            was_paused |= region.name == Region::PAUSED && region.kind == Region::TRACER
        })?;
        Ok(was_paused)
    }

    /// Where and when each of many calls was made.
    pub fn locate(
        &self,
        mut wanted: Vec<CallId>,
    ) -> Result<impl Fn(CallId) -> (Point, i64) + use<>, TraceError> {
        wanted.sort_unstable();
        wanted.dedup();
        let mut found = vec![(Point(Landmark::Unknown as u32), 0); wanted.len()];
        let table = self.trace.table::<CallPlace>()?.with_chunks(|_| !wanted.is_empty());
        table.for_each(|row| {
            if let Ok(at) = wanted.binary_search(&(row.rank, row.call)) {
                found[at] = (self.names.point(row.function, row.site), row.start_ns);
            }
        })?;
        Ok(move |call| found[wanted.partition_point(|&other| other < call)])
    }

    /// The whole rows of a few calls, to describe them.
    pub fn find(&self, wanted: impl IntoIterator<Item = CallId>) -> Result<FoundCalls, TraceError> {
        let wanted: FxHashSet<_> = wanted.into_iter().collect();
        let ranks: BTreeSet<_> = wanted.iter().map(|&(rank, _)| rank).collect();
        let table = self.trace.table::<Call>()?.with_chunks(|chunk| {
            ranks.range(chunk.ranks.start()..).next().is_some_and(|rank| chunk.ranks.contains(rank))
        });
        let mut found = FxHashMap::default();
        table.fold_chunks(
            |chunk| table.read_where(chunk, |key: &CallKey| wanted.contains(&(key.rank, key.call))),
            |rows| found.extend(rows.into_iter().map(|row| ((row.rank, row.call), row))),
        )?;
        Ok(FoundCalls(found))
    }
}

pub struct FoundCalls(FxHashMap<CallId, Call>);

impl FoundCalls {
    /// A damaged table may lack the call.
    pub fn get(&self, (rank, call): CallId) -> Call {
        let unknown = || Call { rank, call, function: "an unknown call".into(), ..Call::default() };
        self.0.get(&(rank, call)).copied().unwrap_or_else(unknown)
    }
}
