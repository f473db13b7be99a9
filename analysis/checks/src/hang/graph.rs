//! The wait-for graph. A node waits for all of its successors or for any one; the first nodes are
//! the ranks. Sets of partners are nodes too, so that the graph grows only with the ranks.

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed, Walker};
use rankscope_trace::Rank;
use rustc_hash::FxHashMap;

use super::needs::{Hang, Partners};
use crate::words::distinct;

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
pub struct Deadlocks {
    /// Ranks that wait for each other, and that nobody else could free. Each is in order.
    pub cycles: Vec<Vec<Rank>>,
    /// The ranks that only wait for those, each with the number of such a cycle.
    pub waiting: Vec<(Rank, usize)>,
}

fn node(rank: Rank) -> NodeIndex {
    NodeIndex::new(rank.index())
}

impl WaitGraph {
    pub fn of(hang: &Hang) -> Self {
        let ranks = || hang.context.ranks();
        let mut this = Self { graph: DiGraph::new(), ranks: ranks().count() };
        ranks().for_each(|_| _ = this.graph.add_node(Needs::Any));
        let free = this.add(Needs::All, []);
        let unfinished = ranks().filter(|&rank| !hang.end(rank).has_finalized);
        let finalize = this.add(Needs::All, unfinished.map(node));
        let mut sets = FxHashMap::default();
        for rank in ranks() {
            let end = hang.end(rank);
            if end.has_finalized || end.is_running {
                this.graph.add_edge(
                    node(rank),
                    if end.has_finalized { finalize } else { free },
                    (),
                );
            }
            for wait in hang.waits(rank).iter().filter(|_| !end.has_finalized) {
                let mut set = |partners| {
                    *sets.entry(partners).or_insert_with(|| this.add_set(hang, partners))
                };
                let partners = Vec::from_iter(wait.needs.iter().map(|need| set(need.partners)));
                let thread =
                    this.add(if wait.needs_all { Needs::All } else { Needs::Any }, partners);
                this.graph.add_edge(node(rank), thread, ());
            }
        }
        this
    }

    fn add(&mut self, needs: Needs, successors: impl IntoIterator<Item = NodeIndex>) -> NodeIndex {
        let new = self.graph.add_node(needs);
        successors.into_iter().for_each(|successor| _ = self.graph.add_edge(new, successor, ()));
        new
    }

    fn add_set(&mut self, hang: &Hang, partners: Partners) -> NodeIndex {
        let absent =
            |collective: usize| hang.collectives.all[collective].absent.iter().copied().map(node);
        match partners {
            Partners::One(rank) => node(rank),
            Partners::AnyMember(comm, side) => {
                let members = hang.context.comms.members(comm).filter(|member| member.1 == side);
                self.add(Needs::Any, members.map(|(rank, _)| node(rank)))
            }
            Partners::AllAbsent(collective) => self.add(Needs::All, absent(collective)),
            Partners::AnyAbsent(collective) => self.add(Needs::Any, absent(collective)),
        }
    }

    fn rank(&self, node: NodeIndex) -> Option<Rank> {
        (node.index() < self.ranks).then_some(Rank(node.index() as u32))
    }

    pub fn deadlocks(&self) -> Deadlocks {
        let graph = &self.graph;
        let lack = |node| match (graph[node], graph.neighbors(node).count()) {
            (Needs::All, successors) => successors,
            (Needs::Any, successors) => successors.min(1),
        };
        let mut lacks: Vec<_> = graph.node_indices().map(lack).collect();
        let free = graph.node_indices().filter(|node| lacks[node.index()] == 0).collect();
        self.release(free, &mut lacks);
        let mut deadlocks = Deadlocks::default();
        while lacks.iter().any(|&lack| lack > 0) {
            for sink in self.sinks(&lacks) {
                let mut cycle: Vec<_> = sink.iter().filter_map(|&node| self.rank(node)).collect();
                cycle.sort_unstable();
                // Those that this frees are in no other deadlock.
                let freed = self.release(sink, &mut lacks).into_iter();
                deadlocks.waiting.extend(freed.map(|rank| (rank, deadlocks.cycles.len())));
                deadlocks.cycles.push(cycle);
            }
        }
        deadlocks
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
        distinct(reached.filter(|rank| ranks.binary_search(rank).is_err()))
    }
}
