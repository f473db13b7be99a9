//! Who waits for whom in a collective.

use rankscope_rawlog::functions::{Class, FUNCTIONS, Flow, Function};
use rankscope_trace::rows::{Collective, Members, Object, Partner};
use rankscope_trace::{Label, Rank, Trace, TraceError};
use rustc_hash::FxHashMap;

use super::WaitKind;
use super::edge::{Edge, Gate};
use super::links::Sorter;

#[derive(Clone, Copy)]
enum Pattern {
    AllForAll(WaitKind),
    RootForAll,
    AllForRoot,
    ForLowerRanks,
    ForNeighbours,
}

impl Pattern {
    fn of(function: &Function) -> Option<Self> {
        Some(match function.class {
            Class::Collective(Flow::Barrier) => Self::AllForAll(WaitKind::WaitAtBarrier),
            Class::Collective(Flow::Broadcast | Flow::Scatter) => Self::AllForRoot,
            Class::Collective(Flow::Gather | Flow::Reduce) => Self::RootForAll,
            Class::Collective(Flow::NeighbourAllgather | Flow::NeighbourAlltoall) => {
                Self::ForNeighbours
            }
            Class::Collective(_) if function.name.to_lowercase().contains("scan") => {
                Self::ForLowerRanks
            }
            _ if function.is_collective() => Self::AllForAll(WaitKind::WaitAtCollective),
            _ => return None,
        })
    }
}

pub struct Communicators {
    patterns: FxHashMap<Label, Pattern>,
    members: FxHashMap<u32, Vec<Members>>,
    /// Of the members in the trace.
    sizes: FxHashMap<u32, u32>,
    /// By communicator, rank, and whether data goes out to them.
    neighbours: FxHashMap<(u32, Rank, bool), Vec<Rank>>,
    of_objects: FxHashMap<u32, u32>,
    /// The ranks that left a log.
    pub traced: u32,
}

impl Communicators {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let (mut members, mut sizes) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, u32>::default());
        trace.table::<Members>()?.scan(None, |run| {
            if run.first.is_some() {
                members.entry(run.comm).or_default().push(*run);
                let size = sizes.entry(run.comm).or_default();
                *size = size.saturating_add(run.count);
            }
        })?;
        let mut neighbours = FxHashMap::<_, Vec<_>>::default();
        trace.table::<Partner>()?.scan(None, |row| {
            if let Some(comm) = row.comm {
                neighbours.entry((comm, row.rank, row.outgoing)).or_default().push(row.peer);
            }
        })?;
        let pattern = |function: &Function| Some((function.name.into(), Pattern::of(function)?));
        Ok(Self {
            patterns: FUNCTIONS.iter().filter_map(pattern).collect(),
            members,
            sizes,
            neighbours,
            of_objects: trace
                .table::<Object>()?
                .read_all()?
                .iter()
                .map(|it| (it.object, it.comm))
                .collect(),
            traced: trace.meta().ranks.iter().filter(|info| info.host.is_some()).count() as u32,
        })
    }

    /// A window's communicator, and its size.
    pub fn of_object(&self, object: u32) -> Option<(u32, u32)> {
        let comm = *self.of_objects.get(&object)?;
        Some((comm, *self.sizes.get(&comm)?))
    }

    pub fn link(&self, row: &Collective, sorter: &mut Sorter) {
        let (Some(&pattern), Some(&size @ 2..)) =
            (self.patterns.get(&row.function), self.sizes.get(&row.comm))
        else {
            return;
        };
        let mut add = |edge: Edge| {
            let call = if edge.is_post() { Some(row.call) } else { row.done_call };
            call.into_iter().for_each(|call| sorter.add(row.rank, call, edge));
        };
        let name = (row.comm, row.persistent, row.instance);
        let (gate, is_root) = (Gate::named(name), row.root == Some(row.rank));
        // With large messages, or inside a tree, any member can hold up any other.
        if matches!(pattern, Pattern::RootForAll | Pattern::AllForRoot) {
            let gate = Gate::named((name, "any"));
            add(Edge::post(gate));
            add(Edge::wait_for_many(gate, WaitKind::WaitAtCollective, size, size).binding(false));
        }
        match pattern {
            Pattern::AllForAll(kind) => {
                Edge::meeting(gate, kind, size, row.comm).into_iter().for_each(add)
            }
            Pattern::RootForAll if is_root => {
                add(Edge::wait_for_many(gate, WaitKind::EarlyReduce, size - 1, 1))
            }
            Pattern::AllForRoot if !is_root => {
                add(Edge::wait_for_many(gate, WaitKind::LateBroadcast, 1, size - 1))
            }
            Pattern::RootForAll | Pattern::AllForRoot => add(Edge::post(gate)),
            Pattern::ForLowerRanks => {
                Edge::scan(gate, size, self.position(row.comm, row.rank).unwrap_or(0))
                    .into_iter()
                    .for_each(add);
            }
            Pattern::ForNeighbours => {
                let peers = |outgoing| {
                    self.neighbours
                        .get(&(row.comm, row.rank, outgoing))
                        .map_or(&[][..], Vec::as_slice)
                };
                peers(true).iter().for_each(|&peer| add(Edge::post(Gate::named((name, peer)))));
                if let sources @ 1.. = peers(false).len() as u32 {
                    add(Edge::wait_for_many(
                        Gate::named((name, row.rank)),
                        WaitKind::WaitAtCollective,
                        sources,
                        1,
                    ));
                }
            }
        }
    }

    fn position(&self, comm: u32, rank: Rank) -> Option<u32> {
        self.members.get(&comm)?.iter().find_map(|run| {
            let distance = i64::from(rank.0) - i64::from(run.first?.0);
            let steps = distance.checked_div(run.stride.into()).unwrap_or(0);
            let is_member =
                steps * i64::from(run.stride) == distance && (0..run.count.into()).contains(&steps);
            is_member.then(|| run.position.saturating_add(steps as u32))
        })
    }
}
