//! What every check looks up in a trace, and the words for it.

use std::ops::Deref;

use rankscope_graph::communicators::is_predefined;
use rankscope_graph::memory::MOST_ROWS;
use rankscope_graph::{CallId, Loader};
use rankscope_query::names::Point;
use rankscope_trace::rows::{ANY, Call, Fault, Members, Misuse, Object};
use rankscope_trace::{Ending, Name, Rank, RankInfo, Trace, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::epochs::Epochs;
use crate::pending::{Open, PendingOperations};
use crate::signatures::Signatures;
use crate::words::grouped;

pub struct Context<'a> {
    loader: Loader<'a>,
    pub pending: PendingOperations,
    /// The ranks that will make no further call, in order; none if the run hung or a rank died.
    pub finalized: Vec<Rank>,
    /// By rank, unless the run has finished.
    pub last_calls: Vec<Option<Call>>,
    pub signatures: Signatures,
    pub epochs: Epochs,
    pub options: Options,
    /// The functions that a rank has called with an invalid argument.
    pub misused: FxHashSet<(Rank, Name)>,
    objects: FxHashMap<u32, Object>,
    /// A row of each communicator.
    labels: FxHashMap<u32, Members>,
}

#[derive(Clone, Copy)]
pub struct Options {
    pub most_replayed: u64,
    /// No rank has got on for as long as the user would wait.
    pub is_hung: bool,
    /// Leaves out unsafe sends and message races, which take longest.
    pub only_errors: bool,
}

impl<'a> Deref for Context<'a> {
    type Target = Loader<'a>;

    fn deref(&self) -> &Loader<'a> {
        &self.loader
    }
}

impl<'a> Context<'a> {
    pub fn of(trace: &'a Trace, options: Options) -> Result<Self, TraceError> {
        let (loader, pending) = (Loader::new(trace)?, PendingOperations::of(trace)?);
        let (signatures, epochs) = (Signatures::of(trace)?, Epochs::of(&loader)?);
        let (mut objects, mut labels) = <(FxHashMap<_, _>, FxHashMap<_, _>)>::default();
        trace.table()?.for_each(|row: &Object| _ = objects.insert(row.object, *row))?;
        trace.table()?.for_each(|row: &Members| _ = labels.insert(row.comm, *row))?;
        let mut misused = FxHashSet::default();
        trace.table()?.for_each(|row: &Misuse| {
            misused.extend((row.fault == Fault::Invalid).then_some((row.rank, row.function)))
        })?;
        let options = Options { most_replayed: options.most_replayed.min(MOST_ROWS), ..options };
        let (finalized, last_calls) = Default::default();
        Ok(Self {
            loader,
            pending,
            finalized,
            last_calls,
            signatures,
            epochs,
            options,
            misused,
            objects,
            labels,
        })
    }

    pub fn has_died(&self, rank: Rank) -> bool {
        self.meta
            .ranks
            .get(rank.index())
            .is_some_and(|info| matches!(info.ending, Ending::Killed | Ending::Exited))
    }

    /// The call that a dead rank never returned from.
    pub fn fatal_call(&self, rank: Rank) -> Option<&Call> {
        let last = self.last_calls.get(rank.index())?.as_ref()?;
        (self.has_died(rank) && last.duration_ns.is_none() && !self.options.is_hung).then_some(last)
    }

    /// In that call, or in one that waited for it.
    pub fn has_died_in(&self, (rank, call): CallId) -> bool {
        self.fatal_call(rank).is_some_and(|last| {
            let is_awaited =
                |open: &Open| open.row.call == call && open.row.awaited_by == Some(last.call);
            last.call == call || self.pending.open_on(rank).iter().any(is_awaited)
        })
    }

    /// By the name that the program gave it, or by where it was made.
    pub fn comm_name(&self, comm: u32) -> String {
        match self.labels.get(&comm).filter(|row| !is_predefined(&row.created_by)) {
            Some(Members { name: Some(name), .. }) if self.meta.is_of_pvm() => {
                format!("group \"{name}\"")
            }
            Some(Members { name: Some(name), .. }) => format!("communicator \"{name}\""),
            Some(&Members { created_by, site, .. }) if site.is_some() => {
                let made = self.names.frame(site).map(|frame| format!(" at {}", frame.location()));
                format!("communicator {comm} (from {created_by}{})", made.unwrap_or_default())
            }
            _ => self.comms.name(comm),
        }
    }

    /// The same for a window or a file.
    pub fn object_name(&self, object: u32) -> String {
        let Some(&Object { kind, name, site, .. }) = self.objects.get(&object) else {
            return format!("object {object}");
        };
        let made = self.names.frame(site).map(|frame| format!(" (made at {})", frame.location()));
        match name {
            Some(name) => format!("{kind} \"{}\"", name.as_str()),
            None => format!("{kind} {object}{}", made.unwrap_or_default()),
        }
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
        self.sites_at(calls.into_iter().map(|call| self.point(call)))
    }

    pub fn sites_at(&self, points: impl Iterator<Item = Point>) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let sites = points.filter_map(|point| self.names.location(point));
        sites.filter(|&site| seen.insert(site)).map(str::to_owned).collect()
    }

    /// Such as `rank 2, tag 7, on MPI_COMM_WORLD`.
    pub fn envelope(&self, peer: i32, tag: i32, comm: u32) -> String {
        let name = |noun, value| match value {
            ANY => format!("any {noun}"),
            _ => format!("{noun} {value}"),
        };
        format!("{}, {}, on {}", name("rank", peer), name("tag", tag), self.comm_name(comm))
    }
}
