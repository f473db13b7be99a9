//! Who is in each communicator.

use rankscope_trace::rows::{Members, Object, Partner};
use rankscope_trace::{Rank, TraceError, TraceFolder};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Communicator {
    /// Of the members in the trace.
    runs: Vec<Members>,
    /// The same, by side.
    sizes: [u32; 2],
    has_outsiders: bool,
}

#[derive(Default)]
pub struct Communicators {
    all: FxHashMap<u32, Communicator>,
    /// By communicator, rank, and whether data goes out to them.
    neighbours: FxHashMap<(u32, Rank, bool), Vec<Rank>>,
    of_objects: FxHashMap<u32, u32>,
    ranks: u32,
}

/// Whether what a communicator was `created_by` is its own name, and no function's.
pub fn is_predefined(created_by: &str) -> bool {
    created_by.starts_with("MPI_COMM_") || created_by.starts_with(rankscope_calls::PVM)
}

impl Communicators {
    pub fn of(trace: &TraceFolder) -> Result<Self, TraceError> {
        let mut comms = Self { ranks: trace.meta().ranks.len() as u32, ..Self::default() };
        trace.table::<Members>()?.for_each(|run| {
            let comm = comms.all.entry(run.comm).or_default();
            comm.has_outsiders |= run.first.is_none();
            if run.first.is_some() {
                comm.runs.push(*run);
                let size = &mut comm.sizes[usize::from(run.side > 0)];
                *size = size.saturating_add(run.count);
            }
        })?;
        trace.table::<Partner>()?.for_each(|row| {
            if let Some(comm) = row.comm {
                comms.neighbours.entry((comm, row.rank, row.outgoing)).or_default().push(row.peer);
            }
        })?;
        trace
            .table::<Object>()?
            .for_each(|row| _ = comms.of_objects.insert(row.object, row.comm))?;
        Ok(comms)
    }

    /// A window's communicator.
    pub fn of_object(&self, object: u32) -> Option<u32> {
        self.of_objects.get(&object).copied().filter(|&comm| self.size(comm) > 0)
    }

    /// By side, of the members in the trace.
    pub fn group_sizes(&self, comm: u32) -> [u32; 2] {
        self.all.get(&comm).map_or([0; 2], |comm| comm.sizes)
    }

    /// Of the members in the trace.
    pub fn size(&self, comm: u32) -> u32 {
        self.group_sizes(comm).into_iter().fold(0, u32::saturating_add)
    }

    pub fn is_inter(&self, comm: u32) -> bool {
        self.group_sizes(comm)[1] > 0
    }

    /// Some members are processes outside the trace.
    pub fn has_outsiders(&self, comm: u32) -> bool {
        self.all.get(&comm).is_some_and(|comm| comm.has_outsiders)
    }

    fn runs(&self, comm: u32) -> &[Members] {
        self.all.get(&comm).map_or(&[], |comm| &comm.runs)
    }

    /// Those in the trace, each with its side.
    pub fn members(&self, comm: u32) -> impl Iterator<Item = (Rank, u32)> {
        self.runs(comm).iter().flat_map(move |run| {
            let first = i64::from(run.first.unwrap_or_default().0);
            (0..i64::from(run.count.min(self.ranks)))
                .map(move |step| first + step * i64::from(run.stride))
                .filter(|rank| (0..self.ranks.into()).contains(rank))
                .map(|rank| (Rank(rank as u32), run.side))
        })
    }

    /// A member's side, and its rank there.
    fn place(&self, comm: u32, rank: Rank) -> Option<(u32, u32)> {
        self.runs(comm).iter().find_map(|run| {
            let distance = i64::from(rank.0) - i64::from(run.first?.0);
            let steps = distance.checked_div(run.stride.into()).unwrap_or(0);
            let is_member =
                steps * i64::from(run.stride) == distance && (0..run.count.into()).contains(&steps);
            is_member.then(|| (run.side, run.position.saturating_add(steps as u32)))
        })
    }

    pub fn position(&self, comm: u32, rank: Rank) -> Option<u32> {
        Some(self.place(comm, rank)?.1)
    }

    /// The side that a member's messages come from.
    pub fn remote_side(&self, comm: u32, rank: Rank) -> u32 {
        (self.is_inter(comm) && matches!(self.place(comm, rank), Some((0, _)))).into()
    }

    pub fn neighbours(&self, comm: u32, rank: Rank, outgoing: bool) -> &[Rank] {
        self.neighbours.get(&(comm, rank, outgoing)).map_or(&[], Vec::as_slice)
    }

    pub fn name(&self, comm: u32) -> String {
        match self.runs(comm).first().map(|run| run.created_by) {
            Some(made_by) if is_predefined(&made_by) => made_by.to_string(),
            Some(made_by) => format!("communicator {comm} (from {made_by})"),
            None => format!("communicator {comm}"),
        }
    }
}
