//! Who is in each communicator, and who waits for whom in a collective.

use rankscope_calls::{Class, FUNCTIONS, Flow, Function};
use rankscope_trace::rows::{Members, Object, Partner};
use rankscope_trace::{Label, Rank, Trace, TraceError};
use rustc_hash::FxHashMap;

use crate::WaitKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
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
    with_outsiders: Vec<u32>,
    ranks: u32,
    /// The ranks that left a log.
    pub traced: u32,
}

impl Communicators {
    pub fn of(trace: &Trace) -> Result<Self, TraceError> {
        let (mut members, mut sizes) =
            (FxHashMap::<_, Vec<_>>::default(), FxHashMap::<_, u32>::default());
        let mut with_outsiders = Vec::new();
        trace.table::<Members>()?.scan(None, |run| {
            if run.first.is_some() {
                members.entry(run.comm).or_default().push(*run);
                let size = sizes.entry(run.comm).or_default();
                *size = size.saturating_add(run.count);
            } else {
                with_outsiders.push(run.comm);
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
            with_outsiders,
            ranks: trace.meta().ranks.len() as u32,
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

    pub fn pattern(&self, function: Label) -> Option<Pattern> {
        self.patterns.get(&function).copied()
    }

    /// Of the members in the trace.
    pub fn size(&self, comm: u32) -> u32 {
        self.sizes.get(&comm).copied().unwrap_or(0)
    }

    /// Those in the trace, each with its side.
    pub fn members(&self, comm: u32) -> impl Iterator<Item = (Rank, u32)> {
        self.members.get(&comm).into_iter().flatten().flat_map(move |run| {
            let first = i64::from(run.first.unwrap_or_default().0);
            let ranks = (0..i64::from(run.count.min(self.ranks)))
                .map(move |step| first + step * i64::from(run.stride));
            ranks
                .filter(|rank| (0..self.ranks.into()).contains(rank))
                .map(|rank| (Rank(rank as u32), run.side))
        })
    }

    pub fn is_inter(&self, comm: u32) -> bool {
        self.members.get(&comm).is_some_and(|runs| runs.iter().any(|run| run.side > 0))
    }

    /// The side that a member's messages come from.
    pub fn remote_side(&self, comm: u32, rank: Rank) -> u32 {
        (self.is_inter(comm) && self.members(comm).any(|member| member == (rank, 0))).into()
    }

    /// Some members are processes outside the trace.
    pub fn has_outsiders(&self, comm: u32) -> bool {
        self.with_outsiders.contains(&comm)
    }

    pub fn name(&self, comm: u32) -> String {
        match self.members.get(&comm).and_then(|runs| runs.first()).map(|run| run.created_by) {
            Some(made_by) if made_by.starts_with("MPI_COMM_") => made_by.to_string(),
            Some(made_by) => format!("communicator {comm} (from {made_by})"),
            None => format!("communicator {comm}"),
        }
    }

    pub fn neighbours(&self, comm: u32, rank: Rank, outgoing: bool) -> &[Rank] {
        self.neighbours.get(&(comm, rank, outgoing)).map_or(&[], Vec::as_slice)
    }

    pub fn position(&self, comm: u32, rank: Rank) -> Option<u32> {
        self.members.get(&comm)?.iter().find_map(|run| {
            let distance = i64::from(rank.0) - i64::from(run.first?.0);
            let steps = distance.checked_div(run.stride.into()).unwrap_or(0);
            let is_member =
                steps * i64::from(run.stride) == distance && (0..run.count.into()).contains(&steps);
            is_member.then(|| run.position.saturating_add(steps as u32))
        })
    }
}
