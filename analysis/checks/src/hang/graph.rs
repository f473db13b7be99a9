//! The wait-for graph. A node waits for all of its successors or for any one; the first nodes are
//! the ranks. Sets of partners are nodes too, so that the graph grows only with the ranks.

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::ends::Ends;
use super::needs::{Partners, Waits};
use crate::context::Context;

/// Deadlocks that lie behind so many others in a row are left to the next run.
const MOST_ROUNDS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Needs {
    All,
    Any,
}

pub struct WaitGraph {
    graph: DiGraph<Needs, ()>,
    ranks: usize,
}

#[derive(Default)]
pub struct Knots {
    /// Ranks that wait for each other, and that nobody else could free. Each is in order.
    pub cycles: Vec<Vec<Rank>>,
    /// The ranks that only wait for those, each with the number of such a cycle.
    pub waiting: Vec<(Rank, usize)>,
}

fn node(rank: Rank) -> NodeIndex {
    NodeIndex::new(rank.index())
}

impl WaitGraph {
    pub fn of(context: &Context, ends: &Ends, waits: &Waits) -> Self {
        let ranks = || context.ranks().map(|(rank, _)| rank);
        let mut it = Self { graph: DiGraph::new(), ranks: context.meta.ranks.len() };
        ranks().for_each(|_| _ = it.graph.add_node(Needs::Any));
        let free = it.add(Needs::All, []);
        let unfinished = ranks().filter(|&rank| !ends.of_rank(rank).has_finalized);
        let finalize = it.add(Needs::All, unfinished.map(node));
        let mut sets = FxHashMap::default();
        for rank in ranks() {
            let (end, mut threads) = (ends.of_rank(rank), Vec::new());
            if end.has_finalized || end.is_running {
                threads.push(if end.has_finalized { finalize } else { free });
            }
            for wait in waits.of_rank(rank).iter().filter(|_| !end.has_finalized) {
                let partners = wait.needs.iter().map(|need| {
                    *sets
                        .entry(need.partners)
                        .or_insert_with(|| it.add_set(context, waits, need.partners))
                });
                let partners = Vec::from_iter(partners);
                threads
                    .push(it.add(if wait.needs_all { Needs::All } else { Needs::Any }, partners));
            }
            threads.into_iter().for_each(|thread| _ = it.graph.add_edge(node(rank), thread, ()));
        }
        it
    }

    fn add(&mut self, needs: Needs, successors: impl IntoIterator<Item = NodeIndex>) -> NodeIndex {
        let new = self.graph.add_node(needs);
        successors.into_iter().for_each(|successor| _ = self.graph.add_edge(new, successor, ()));
        new
    }

    fn add_set(&mut self, context: &Context, waits: &Waits, partners: Partners) -> NodeIndex {
        let absent = |meeting: usize| waits.meetings.all[meeting].absent.iter().copied().map(node);
        match partners {
            Partners::One(rank) => node(rank),
            Partners::AnyMember(comm, side) => {
                let members = context.comms.members(comm).filter(|member| member.1 == side);
                self.add(Needs::Any, members.map(|(rank, _)| node(rank)))
            }
            Partners::AllAbsent(meeting) => self.add(Needs::All, absent(meeting)),
            Partners::AnyAbsent(meeting) => self.add(Needs::Any, absent(meeting)),
        }
    }

    fn rank(&self, node: NodeIndex) -> Option<Rank> {
        (node.index() < self.ranks).then_some(Rank(node.index() as u32))
    }

    pub fn knots(&self) -> Knots {
        let graph = &self.graph;
        let lack = |node| match (graph[node], graph.neighbors(node).count()) {
            (Needs::All, successors) => successors,
            (Needs::Any, successors) => successors.min(1),
        };
        let mut lacks: Vec<_> = graph.node_indices().map(lack).collect();
        let free = graph.node_indices().filter(|node| lacks[node.index()] == 0).collect();
        self.release(free, &mut lacks);
        let mut knots = Knots::default();
        for _ in 0..MOST_ROUNDS {
            for sink in self.sinks(&lacks) {
                let mut cycle: Vec<_> = sink.iter().filter_map(|&node| self.rank(node)).collect();
                cycle.sort_unstable();
                // Those that this frees are in no other deadlock.
                let freed = self.release(sink, &mut lacks).into_iter();
                knots.waiting.extend(freed.map(|rank| (rank, knots.cycles.len())));
                knots.cycles.push(cycle);
            }
        }
        knots
    }

    /// Frees the nodes. Returns the other ranks that get free through them.
    fn release(&self, mut freed: Vec<NodeIndex>, lacks: &mut [usize]) -> Vec<Rank> {
        freed.iter().for_each(|node| lacks[node.index()] = 0);
        let mut ranks = Vec::new();
        while let Some(node) = freed.pop() {
            for waiter in self.graph.neighbors_directed(node, Incoming) {
                let lack = &mut lacks[waiter.index()];
                if std::mem::replace(lack, lack.saturating_sub(1)) == 1 {
                    freed.push(waiter);
                    ranks.extend(self.rank(waiter));
                }
            }
        }
        ranks
    }

    /// The strong components of what is not free, that wait for no other.
    fn sinks(&self, lacks: &[usize]) -> Vec<Vec<NodeIndex>> {
        let stuck = self
            .graph
            .filter_map(|node, _| (lacks[node.index()] > 0).then_some(node), |_, _| Some(()));
        let (components, mut numbers) = (kosaraju_scc(&stuck), vec![0; stuck.node_count()]);
        for (number, component) in components.iter().enumerate() {
            component.iter().for_each(|node| numbers[node.index()] = number);
        }
        let stays = |node: &NodeIndex| {
            stuck.neighbors(*node).all(|next| numbers[next.index()] == numbers[node.index()])
        };
        let sinks = components.iter().filter(|component| component.iter().all(stays));
        sinks.map(|component| component.iter().map(|&node| stuck[node]).collect()).collect()
    }

    /// The other ranks that wait for these, directly or not.
    pub fn waiting_for(&self, ranks: &[Rank]) -> Vec<Rank> {
        let reversed = Reversed(&self.graph);
        let mut search = Dfs::empty(reversed);
        search.stack.extend(ranks.iter().copied().map(node));
        let reached = search.iter(reversed).filter_map(|node| self.rank(node));
        crate::problem::distinct(reached.filter(|rank| ranks.binary_search(rank).is_err()))
    }
}
