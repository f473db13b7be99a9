//! Time by call path, as the tree that a flame graph draws.

use std::cmp::Reverse;

use rankscope_trace::rows::FrameKind;
use rankscope_trace::{CallTree, Name};
use rustc_hash::FxHashMap;

use super::weight::{Estimate, Weight, Weights};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum NodeKind {
    #[default]
    Root,
    Native,
    Python,
    Mpi,
    /// Stands for the callers that could not be found.
    Unknown,
    /// The time for which its parent was asleep.
    Blocked,
}

/// A function as reached through certain others, from whatever lines.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    pub function: Name,
    pub module: Name,
    pub kind: NodeKind,
    pub parent: Option<usize>,
    /// The widest first.
    pub children: Vec<usize>,
    pub depth: usize,
    pub own: Weight,
    pub total: Weight,
    /// In a comparison, the total on the other side.
    pub other: Weight,
    /// Its costliest line, with what that calls.
    pub place: Option<(Name, u32)>,
}

impl Node {
    /// Both sides of a comparison count, so that what one of them lacks has room too.
    pub fn width_ns(&self) -> i64 {
        self.total.ns.saturating_add(self.other.ns)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Flame {
    /// The root is first, and callers come before what they call.
    nodes: Vec<Node>,
}

impl Default for Flame {
    fn default() -> Self {
        Self { nodes: vec![Node { function: "all".into(), ..Node::default() }] }
    }
}

/// Functions are told apart by name alone, since two runs may be of two files.
#[derive(Default)]
struct Builder {
    flame: Flame,
    numbers: FxHashMap<(usize, Name), usize>,
}

impl Builder {
    fn child(&mut self, parent: usize, function: Name, module: Name, kind: NodeKind) -> usize {
        let nodes = &mut self.flame.nodes;
        *self.numbers.entry((parent, function)).or_insert_with(|| {
            let (depth, parent) = (nodes[parent].depth + 1, Some(parent));
            nodes.push(Node { function, module, kind, parent, depth, ..Node::default() });
            nodes.len() - 1
        })
    }

    fn finish(self) -> Flame {
        let mut nodes = self.flame.nodes;
        let mut order = Vec::from_iter(1..nodes.len());
        order.sort_by_key(|&at| (Reverse(nodes[at].width_ns()), nodes[at].function));
        for at in order {
            let parent = nodes[at].parent.unwrap_or(0);
            nodes[parent].children.push(at);
        }
        Flame { nodes }
    }
}

impl Flame {
    pub(super) fn of(tree: &CallTree, by_frame: &[Weights]) -> Self {
        let mut totals = Vec::from_iter(by_frame.iter().map(|weights| weights.both()));
        for frame in tree.frames().iter().rev() {
            if let Some(parent) = frame.parent {
                let total = totals[frame.frame as usize];
                totals[parent as usize] += total;
            }
        }
        let mut builder = Builder::default();
        let (mut numbers, mut line_ns) = (vec![0; totals.len()], FxHashMap::default());
        for (frame, total) in tree.frames().iter().zip(totals).filter(|(_, it)| it.samples > 0) {
            let kind = match frame.kind {
                FrameKind::Native | FrameKind::Inlined => NodeKind::Native,
                FrameKind::Python => NodeKind::Python,
                FrameKind::Mpi => NodeKind::Mpi,
                FrameKind::Unknown => NodeKind::Unknown,
            };
            let parent = frame.parent.map_or(0, |parent| numbers[parent as usize]);
            let at = builder.child(parent, frame.function, frame.module, kind);
            numbers[frame.frame as usize] = at;
            let Weights { running, blocked } = by_frame[frame.frame as usize];
            if blocked.samples > 0 {
                let leaf = builder.child(at, "(blocked)".into(), "".into(), NodeKind::Blocked);
                builder.flame.nodes[leaf].own += blocked;
                builder.flame.nodes[leaf].total += blocked;
            }
            let nodes = &mut builder.flame.nodes;
            nodes[at].own += running;
            nodes[at].total += total;
            if parent == 0 {
                nodes[0].total += total;
            }
            let most_ns = line_ns.entry(at).or_insert(-1);
            if let Some(place) = frame.file.zip(frame.line).filter(|_| total.ns > *most_ns) {
                (nodes[at].place, *most_ns) = (Some(place), total.ns);
            }
        }
        builder.finish()
    }

    /// The call paths of both, with the other's times in [`Node::other`].
    pub fn against(&self, other: &Self) -> Self {
        let mut builder = Builder::default();
        for (side, is_other) in [(self, false), (other, true)] {
            let mut numbers = Vec::<usize>::new();
            for node @ &Node { function, module, kind, .. } in &side.nodes {
                let parent = node.parent.map(|parent| numbers[parent]);
                let at = parent.map_or(0, |parent| builder.child(parent, function, module, kind));
                numbers.push(at);
                let merged = &mut builder.flame.nodes[at];
                merged.place = merged.place.or(node.place);
                match is_other {
                    true => merged.other = node.total,
                    false => (merged.own, merged.total) = (node.own, node.total),
                }
            }
        }
        builder.finish()
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    /// In a comparison, how much longer the node takes than on the other side.
    pub fn excess(&self, node: &Node) -> Estimate {
        node.total.estimate(self.root().total).less(node.other.estimate(self.root().other))
    }

    /// The node and its callers, up to the root.
    pub fn upwards(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&at| self.nodes[at].parent)
    }

    /// The functions below the root that lead to a node. Unlike its number, they mean the same in
    /// another flame.
    pub fn path(&self, node: usize) -> Vec<Name> {
        let mut path = Vec::from_iter(self.upwards(node).map(|at| self.nodes[at].function));
        path.pop();
        path.reverse();
        path
    }

    /// The last node of the path that this flame has.
    pub fn follow(&self, path: &[Name]) -> usize {
        let mut at = 0;
        for &function in path {
            let mut children = self.nodes[at].children.iter();
            let Some(&child) = children.find(|&&child| self.nodes[child].function == function)
            else {
                break;
            };
            at = child;
        }
        at
    }
}
