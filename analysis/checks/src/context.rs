//! What every check looks up in a trace, and the words for it.

use std::ops::Deref;

use rankscope_graph::Loader;
use rankscope_query::names::Point;
use rankscope_trace::rows::{ANY, Call};
use rankscope_trace::{Rank, RankInfo, Trace, TraceError};
use rustc_hash::FxHashSet;

use crate::pending::PendingOperations;
use crate::words::grouped;

pub struct Context<'a> {
    loader: Loader<'a>,
    pub pending: PendingOperations,
    /// The ranks that will make no further call, in order; none if the run hung or a rank died.
    pub finalized: Vec<Rank>,
    pub most_replayed: u64,
}

impl<'a> Deref for Context<'a> {
    type Target = Loader<'a>;

    fn deref(&self) -> &Loader<'a> {
        &self.loader
    }
}

impl<'a> Context<'a> {
    pub fn of(trace: &'a Trace, most_replayed: u64) -> Result<Self, TraceError> {
        let (loader, pending) = (Loader::new(trace)?, PendingOperations::of(trace)?);
        Ok(Self { loader, pending, finalized: Vec::new(), most_replayed })
    }

    pub fn ranks(&self) -> impl Iterator<Item = Rank> + use<> {
        (0..self.meta.ranks.len() as u32).map(Rank)
    }

    pub fn ranks_where(&self, is_wanted: impl Fn(Rank, &RankInfo) -> bool) -> Vec<Rank> {
        self.ranks().filter(|&rank| is_wanted(rank, self.info(rank))).collect()
    }

    pub fn info(&self, rank: Rank) -> &'a RankInfo {
        &self.meta.ranks[rank.index()]
    }

    pub fn has_every_call(&self, rank: Rank) -> bool {
        self.meta.ranks.get(rank.index()).is_some_and(|info| info.has_every_call)
    }

    pub fn has_finalized(&self, rank: Rank) -> bool {
        self.finalized.binary_search(&rank).is_ok()
    }

    pub fn is_finalize(&self, call: &Call) -> bool {
        self.function(call.function).is_some_and(|function| function.ends_world())
    }

    pub fn point(&self, call: &Call) -> Point {
        self.names.point(call.function, call.site)
    }

    /// Each group has its earliest call first.
    pub fn by_line<T>(&self, instances: impl Iterator<Item = (Call, T)>) -> Vec<Vec<(Call, T)>> {
        let mut instances = Vec::from_iter(instances);
        instances.sort_by_key(|(call, _)| call.start_ns);
        let groups =
            grouped(instances.into_iter().map(|instance| (self.point(&instance.0), instance)));
        groups.into_iter().map(|(_, group)| group).collect()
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
