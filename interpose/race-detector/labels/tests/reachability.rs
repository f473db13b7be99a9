//! On seeded random programs, labels say "concurrent" exactly when the full graph has no path.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rankscope_labels::{DvLabel, Spares, Stamp, Vector};

const RANKS: u32 = 3;
const LOCKS: usize = 2;

#[derive(Debug, Clone, Copy)]
enum Step {
    Access,
    Fork(u32),
    /// Ends the thread's team, if none of its members has one of its own.
    Join,
    Barrier,
    Unlock(usize),
    Lock(usize),
    Send(u32),
    Receive(usize),
    Spawn,
    /// Ends a spawned task, and leaves its past at a lock.
    Finish(usize),
}

/// A past in both forms: a vector, and the nodes of the graph that it comes directly after.
#[derive(Default, Clone)]
struct Past {
    vector: Vector,
    nodes: Vec<usize>,
}

struct Thread {
    rank: u32,
    label: DvLabel,
    node: usize,
    parent: Option<usize>,
    is_task: bool,
    runs: bool,
    ended: bool,
}

struct Access {
    rank: u32,
    node: usize,
    stamp: Stamp,
}

struct Run {
    /// Each node's direct predecessors.
    graph: Vec<Vec<usize>>,
    threads: Vec<Thread>,
    spares: Vec<Spares>,
    locks: Vec<[Past; LOCKS]>,
    /// For each rank, the words and the sending node of each message.
    inboxes: Vec<Vec<(Vec<u32>, usize)>>,
    accesses: Vec<Access>,
    /// For each pair of accesses of one rank: ordered by the labels, and by the graph.
    answers: Vec<(bool, bool)>,
}

impl Run {
    fn of(program: &[(usize, Step)], plenty: u32) -> Self {
        let mut run = Self {
            graph: Vec::new(),
            threads: Vec::new(),
            spares: (0..RANKS).map(|_| Spares::new(plenty)).collect(),
            locks: (0..RANKS).map(|_| Default::default()).collect(),
            inboxes: (0..RANKS).map(|_| Vec::new()).collect(),
            accesses: Vec::new(),
            answers: Vec::new(),
        };
        (0..RANKS).for_each(|rank| run.start(rank, DvLabel::first(), vec![], None, false));
        for &(choice, step) in program {
            let running: Vec<_> = (0..run.threads.len()).filter(|&t| run.threads[t].runs).collect();
            run.step(running[choice % running.len()], step);
        }
        run
    }

    fn start(
        &mut self,
        rank: u32,
        label: DvLabel,
        after: Vec<usize>,
        parent: Option<usize>,
        is_task: bool,
    ) {
        self.graph.push(after);
        let node = self.graph.len() - 1;
        self.threads.push(Thread { rank, label, node, parent, is_task, runs: true, ended: false });
    }

    fn start_apart(&mut self, rank: u32, past: Past, parent: Option<usize>) {
        let spare = self.spares[rank as usize].take(&past.vector).expect("programs are short");
        self.start(
            rank,
            DvLabel::apart(spare.stamp, past.vector),
            past.nodes,
            parent,
            parent.is_none(),
        );
    }

    fn extend(&mut self, thread: usize, after: &[usize]) -> usize {
        self.graph.push([after, &[self.threads[thread].node]].concat());
        self.threads[thread].node = self.graph.len() - 1;
        self.graph.len() - 1
    }

    fn send(&mut self, thread: usize, mut past: Past) -> Past {
        past.nodes.push(self.extend(thread, &[]));
        self.threads[thread].label.send(&mut past.vector);
        past
    }

    fn receive(&mut self, thread: usize, past: &Past) {
        self.extend(thread, &past.nodes);
        self.threads[thread].label.receive(&past.vector);
    }

    fn end(&mut self, thread: usize, past: &mut Past) {
        let thread = &mut self.threads[thread];
        (thread.runs, thread.ended) = (false, true);
        past.vector.merge(thread.label.vector());
        past.nodes.push(thread.node);
    }

    /// The thread's parent and its team, if all members are running.
    fn team(&self, thread: usize) -> Option<(usize, Vec<usize>)> {
        let parent = self.threads[thread].parent?;
        let is_member =
            |&t: &usize| self.threads[t].parent == Some(parent) && !self.threads[t].ended;
        let members: Vec<_> = (0..self.threads.len()).filter(is_member).collect();
        members.iter().all(|&t| self.threads[t].runs).then_some((parent, members))
    }

    fn reaching(&self, node: usize) -> Vec<bool> {
        let mut reaches = vec![false; node + 1];
        reaches[node] = true;
        for later in (0..=node).rev() {
            if reaches[later] {
                self.graph[later].iter().for_each(|&earlier| reaches[earlier] = true);
            }
        }
        reaches
    }

    fn step(&mut self, thread: usize, step: Step) {
        let rank = self.threads[thread].rank;
        let here = rank as usize;
        match (step, self.team(thread)) {
            (Step::Fork(count), _) => {
                self.threads[thread].runs = false;
                for index in 0..count {
                    let Thread { label, node, .. } = &self.threads[thread];
                    let past = Past { vector: label.vector().clone(), nodes: vec![*node] };
                    match label.child(index, count) {
                        Some(child) => self.start(rank, child, past.nodes, Some(thread), false),
                        None => self.start_apart(rank, past, Some(thread)),
                    }
                }
            }
            (Step::Join, Some((parent, members))) => {
                let mut past = Past::default();
                members.into_iter().for_each(|member| self.end(member, &mut past));
                self.threads[parent].runs = true;
                self.receive(parent, &past);
            }
            (Step::Barrier, Some((_, members))) => {
                let past =
                    members.iter().fold(Past::default(), |past, &member| self.send(member, past));
                members.into_iter().for_each(|member| self.receive(member, &past));
            }
            (Step::Unlock(lock), _) => {
                self.locks[here][lock] = self.send(thread, self.locks[here][lock].clone())
            }
            (Step::Lock(lock), _) => self.receive(thread, &self.locks[here][lock].clone()),
            (Step::Send(to), _) => {
                let (past, mut words) = (self.send(thread, Past::default()), Vec::new());
                past.vector.write_words(rank, &mut words);
                self.inboxes[to as usize].push((words, past.nodes[0]));
            }
            (Step::Receive(choice), _) if !self.inboxes[here].is_empty() => {
                let inbox = &mut self.inboxes[here];
                let (words, node) = inbox.remove(choice % inbox.len());
                let vector = Vector::from_words(&words, rank).expect("it was written whole");
                self.receive(thread, &Past { vector, nodes: vec![node] });
            }
            (Step::Spawn, _) => {
                let past = self.send(thread, Past::default());
                self.start_apart(rank, past, None);
            }
            (Step::Finish(lock), _) if self.threads[thread].is_task => {
                let mut past = self.locks[here][lock].clone();
                self.end(thread, &mut past);
                self.locks[here][lock] = past;
                self.spares[here].give_back(self.threads[thread].label.stamp());
            }
            _ => self.access(thread),
        }
    }

    fn access(&mut self, thread: usize) {
        let node = self.extend(thread, &[]);
        let (reaches, Thread { rank, label, .. }) = (self.reaching(node), &self.threads[thread]);
        let earlier = self.accesses.iter().filter(|access| access.rank == *rank);
        self.answers.extend(
            earlier.map(|access| (label.vector().covers(access.stamp), reaches[access.node])),
        );
        self.accesses.push(Access { rank: *rank, node, stamp: label.stamp() });
    }
}

fn programs() -> impl Strategy<Value = Vec<(usize, Step)>> {
    let step = prop_oneof![
        6 => Just(Step::Access),
        2 => (1..5u32).prop_map(Step::Fork),
        3 => Just(Step::Join),
        1 => Just(Step::Barrier),
        1 => (0..LOCKS).prop_map(Step::Unlock),
        2 => (0..LOCKS).prop_map(Step::Lock),
        3 => (0..RANKS).prop_map(Step::Send),
        4 => (0..8usize).prop_map(Step::Receive),
        1 => Just(Step::Spawn),
        4 => (0..LOCKS).prop_map(Step::Finish),
    ];
    prop::collection::vec((0..1000usize, step), 1..400)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn labels_equal_reachability(program in programs()) {
        for (by_labels, by_graph) in Run::of(&program, 1024).answers {
            prop_assert_eq!(by_labels, by_graph);
        }
    }

    #[test]
    fn shared_identifiers_never_make_ordered_accesses_concurrent(program in programs()) {
        for (by_labels, by_graph) in Run::of(&program, 1).answers {
            prop_assert!(by_labels || !by_graph);
        }
    }
}
