//! The calling contexts of an export with samples.
//!
//! OTF2 allows no plain `Enter` beside a sample, and wants each context below those of the regions
//! that are open. A region has no place on the stack, so call paths go below all open regions.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rankscope_trace::rows::{Frame, FrameKind, SiteFrame};
use rankscope_trace::{CallTree, Name};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::definitions::{Definition, Record};
use super::numbers::{KIND_PROPERTY, MODULE_PROPERTY, UNDEFINED, paradigm, role};
use super::registry::Registry;

const SAMPLED: (u8, u8) = (paradigm::SAMPLING, role::FUNCTION);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Node {
    parent: u32,
    region: u32,
    line: Option<(Name, u32)>,
    module: Option<Name>,
    kind: FrameKind,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Path {
    Site(u32),
    Sample(u32),
}

#[derive(Clone, Default)]
struct Thread {
    /// The innermost last, each with whether it is a call.
    open: Vec<(u32, bool)>,
    /// Where its last event left it.
    previous: Option<u32>,
}

pub struct ContextTree<'a> {
    tree: &'a CallTree,
    sites: &'a BTreeMap<u32, Vec<SiteFrame>>,
    /// A context's number is its place.
    nodes: IndexSet<Node, FxBuildHasher>,
    depths: Vec<u32>,
    lines: FxHashMap<(Name, u32), u32>,
    /// The innermost context of a path below a context.
    ends: FxHashMap<(u32, Path), u32>,
    threads: Vec<Thread>,
}

impl<'a> ContextTree<'a> {
    pub fn new(tree: &'a CallTree, sites: &'a BTreeMap<u32, Vec<SiteFrame>>) -> Self {
        let (nodes, depths, lines, ends, threads) = Default::default();
        Self { tree, sites, nodes, depths, lines, ends, threads }
    }

    pub fn start_rank(&mut self, threads: u32) {
        self.threads = vec![Thread::default(); threads as usize];
    }

    /// `call` is `None` for any other region, and holds a call's site.
    pub fn enter(
        &mut self,
        registry: &mut Registry,
        thread: u32,
        region: u32,
        call: Option<Option<u32>>,
    ) -> Record {
        let (around, _) = self.innermost(thread);
        let parent =
            call.flatten().map_or(around, |site| self.below(registry, around, Path::Site(site)));
        let node = Node { parent, region, line: None, module: None, kind: FrameKind::Native };
        let context = self.add(registry, node);
        let own = &mut self.threads[thread as usize];
        own.open.push((context, call.is_some()));
        let previous = own.previous.replace(context);
        Record::EnterContext { context, distance: self.distance(previous, parent) + 1 }
    }

    pub fn leave(&mut self, thread: u32) -> Record {
        let own = &mut self.threads[thread as usize];
        let context = own.open.pop().map_or(UNDEFINED, |(context, _)| context);
        own.previous = self.nodes.get_index(context as usize).map(|node| node.parent);
        Record::LeaveContext(context)
    }

    /// Also returns the context of its path alone.
    pub fn sample(&mut self, registry: &mut Registry, thread: u32, frame: u32) -> (Record, u32) {
        let in_mpi = self.tree.get(frame).is_some_and(|leaf| leaf.kind == FrameKind::Mpi);
        let context = match self.innermost(thread) {
            (call, true) if in_mpi => call,
            (around, _) => self.below(registry, around, Path::Sample(frame)),
        };
        let previous = self.threads[thread as usize].previous.replace(context);
        let distance = self.distance(previous, context);
        let alone = self.below(registry, UNDEFINED, Path::Sample(frame));
        (Record::Sample { context, distance, generator: 0 }, alone)
    }

    fn innermost(&self, thread: u32) -> (u32, bool) {
        self.threads[thread as usize].open.last().copied().unwrap_or((UNDEFINED, false))
    }

    fn below(&mut self, registry: &mut Registry, root: u32, path: Path) -> u32 {
        if let Some(&end) = self.ends.get(&(root, path)) {
            return end;
        }
        let nodes: Vec<_> = match path {
            Path::Sample(leaf) => self.tree.path(leaf).map(|it| sampled(registry, it)).collect(),
            Path::Site(site) => {
                self.sites.get(&site).into_iter().flatten().map(|it| caller(registry, it)).collect()
            }
        };
        let end = nodes
            .into_iter()
            .rfold(root, |parent, node| self.add(registry, Node { parent, ..node }));
        *self.ends.entry((root, path)).or_insert(end)
    }

    fn add(&mut self, registry: &mut Registry, node: Node) -> u32 {
        let (index, is_new) = self.nodes.insert_full(node);
        let (id, Node { parent, region, line, module, kind }) = (index as u32, node);
        if !is_new {
            return id;
        }
        self.depths.push(self.depth(parent) + 1);
        let line = line.map_or(UNDEFINED, |place @ (file, line)| {
            *self.lines.entry(place).or_insert_with(|| registry.line(&file, line))
        });
        registry.define(Definition::Context { id, region, line, parent });
        let module = module.map(|name| (MODULE_PROPERTY, name.as_str()));
        let kind = (kind != FrameKind::Native).then(|| (KIND_PROPERTY, kind.name()));
        for (name, text) in module.into_iter().chain(kind) {
            let [name, text] = [name, text].map(|text| registry.string(text));
            registry.define(Definition::ContextProperty { context: id, name, text });
        }
        id
    }

    fn depth(&self, context: u32) -> u32 {
        self.depths.get(context as usize).copied().unwrap_or(0)
    }

    /// OTF2's unwind distance: one more than the frames that were entered since the previous event.
    fn distance(&self, previous: Option<u32>, mut new: u32) -> u32 {
        let (mut old, mut distance) = (previous.unwrap_or(UNDEFINED), 1);
        let place = |context: u32| {
            self.nodes.get_index(context as usize).map(|node| (node.parent, node.region))
        };
        // Another line of the same function is progress, and no new frame.
        while place(old) != place(new) {
            let is_new = self.depth(new) >= self.depth(old);
            let deeper = if is_new { &mut new } else { &mut old };
            *deeper = self.nodes[*deeper as usize].parent;
            distance += u32::from(is_new);
        }
        distance
    }
}

fn sampled(registry: &mut Registry, frame: &Frame) -> Node {
    Node {
        parent: UNDEFINED,
        region: registry.region(frame.function, SAMPLED),
        line: frame.file.map(|file| (file, frame.line.unwrap_or(0))),
        module: Some(frame.module).filter(|name| !name.is_empty()),
        kind: frame.kind,
    }
}

/// As in a site's attribute, a frame without a line has its whole name as the file's.
fn caller(registry: &mut Registry, frame: &SiteFrame) -> Node {
    let location = || Name::from(&frame.location());
    Node {
        parent: UNDEFINED,
        region: registry.region(frame.function.unwrap_or_else(location), SAMPLED),
        line: frame.file.zip(frame.line).or_else(|| Some((location(), 0))),
        module: Some(frame.module).filter(|name| !name.is_empty()),
        kind: FrameKind::Native,
    }
}
