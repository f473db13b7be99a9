//! Whose data the collectives bring to whom. The library's algorithm may take other ways.

use std::collections::BTreeMap;

use rankscope_calls::{Flow, Function};
use rankscope_graph::communicators::Communicators;
use rankscope_query::selection::Scope;
use rankscope_trace::{Rank, TraceFolder, view};
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::Result;
use crate::calls::SelectedCalls;
use crate::messages::Traffic;

view! { Part of collectives { rank, comm, function, call, root, bytes_sent, bytes_received } }

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct FlowRow {
    pub src: Rank,
    /// `None` for each of the communicator's other members, or of its other group. A row for each
    /// would grow with the square of the ranks.
    pub dst: Option<Rank>,
    pub comm: u32,
    /// To one receiver.
    #[serde(flatten)]
    pub traffic: Traffic,
}

/// The members in the trace, of each group in its order.
pub type Groups = [Vec<Rank>; 2];

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Collectives {
    /// Sorted by communicator, source and destination.
    #[serde(rename = "collective_pairs")]
    pub flows: Vec<FlowRow>,
    /// Of the communicators that have flows.
    #[serde(skip)]
    pub(crate) groups: FxHashMap<u32, Groups>,
    /// By communicator: the ranks' calls, and the bytes that they put in.
    #[serde(skip)]
    pub(crate) totals: FxHashMap<u32, Traffic>,
}

impl Collectives {
    /// A rank's part counts if its call does.
    pub(crate) fn of(
        trace: &TraceFolder,
        (scope, calls): (&Scope, &SelectedCalls),
        comms: &Communicators,
    ) -> Result<Self> {
        let table = trace.table::<Part>()?;
        let digest = |chunk: &_| {
            let mut sums = FxHashMap::<_, [Traffic; 2]>::default();
            table.for_each_in(chunk, |part @ &Part { rank, comm, function, root, .. }| {
                if scope.selected.is_none() || calls.has(rank, part.call) {
                    let [sent, received] = sums.entry((rank, comm, function, root)).or_default();
                    sent.add(Traffic { count: 1, bytes: part.bytes_sent });
                    received.add(Traffic { count: 1, bytes: part.bytes_received });
                }
            })?;
            Ok(sums)
        };
        let (mut all, mut flows) = (Self::default(), BTreeMap::<_, Traffic>::new());
        table.fold_chunks(digest, |sums| {
            for ((rank, comm, function, root), [sent, received]) in sums {
                all.totals.entry(comm).or_default().add(sent);
                let Some(flow) = Function::named(&function).and_then(|it| it.flow()) else {
                    continue;
                };
                let groups = all.groups.entry(comm).or_insert_with(|| groups(comms, comm));
                let member = Member { comms, comm, groups, rank };
                for (src, dst, traffic) in member.flows(flow, root, sent, received) {
                    if traffic.bytes > 0 && dst != Some(src) {
                        flows.entry((comm, src, dst)).or_default().add(traffic);
                    }
                }
            }
        })?;
        let row = |((comm, src, dst), traffic)| FlowRow { src, dst, comm, traffic };
        Ok(Self { flows: flows.into_iter().map(row).collect(), ..all })
    }
}

fn groups(comms: &Communicators, comm: u32) -> Groups {
    let mut groups = Groups::default();
    comms.members(comm).for_each(|(rank, side)| groups[usize::from(side > 0)].push(rank));
    groups
}

struct Member<'a> {
    comms: &'a Communicators,
    comm: u32,
    groups: &'a Groups,
    rank: Rank,
}

impl Member<'_> {
    /// The trace has only the sum of a rank's blocks, so they count as equal. With a root they are
    /// exact, since the other end has one block.
    fn flows(
        &self,
        flow: Flow,
        root: Option<Rank>,
        sent: Traffic,
        received: Traffic,
    ) -> Vec<(Rank, Option<Rank>, Traffic)> {
        let Self { comms, comm, groups, rank } = *self;
        let block = |blocks: usize| Traffic { bytes: sent.bytes / blocks.max(1) as u64, ..sent };
        let peers = &groups[comms.remote_side(comm, rank) as usize];
        match (flow, root) {
            (Flow::Broadcast | Flow::Scatter, Some(root)) => vec![(root, Some(rank), received)],
            (Flow::Gather | Flow::Reduce, Some(_)) => vec![(rank, root, sent)],
            _ if peers == &[rank] => Vec::new(),
            (Flow::Allgather | Flow::Allreduce, _) => vec![(rank, None, sent)],
            (Flow::Alltoall | Flow::ReduceScatter, _) => vec![(rank, None, block(peers.len()))],
            (Flow::Scan | Flow::Exscan, _) => {
                let next = comms.position(comm, rank).and_then(|at| peers.get(at as usize + 1));
                Vec::from_iter(next.map(|&next| (rank, Some(next), sent)))
            }
            (Flow::NeighbourAllgather | Flow::NeighbourAlltoall, _) => {
                let neighbours = comms.neighbours(comm, rank, true);
                neighbours.iter().map(|&dst| (rank, Some(dst), block(neighbours.len()))).collect()
            }
            _ => Vec::new(),
        }
    }
}
