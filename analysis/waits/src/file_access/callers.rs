//! The call paths of file access, and the sampled time that serves it.
//!
//! Most of the time of output often lies outside the operations, in formatting and gathering. Two
//! things count as that: the conversions of known libraries, and all of a function on such a path
//! whose name says that files are its job. Either must be in proportion to the bytes moved, on
//! each track that moves some.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankscope_query::selection::Mask;
use rankscope_trace::rows::{FrameKind, Sample, SiteFrame};
use rankscope_trace::{CallTree, Name, TraceError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{self, Role};
use super::usage::{Usage, Use};
use crate::facts::Facts;
use crate::inside::{Called, Place, Threads};

/// Several times what formatting numbers takes, even in Python.
pub const SLOWEST_NS_PER_BYTE: f64 = 150.0;
/// Of the rest of the program's computation. A function with more is the program itself, whatever
/// its name. One that is entered again and again may have more.
const MOST_OF_PROGRAM: [f64; 2] = [0.5, 0.9];
const AGAIN_AND_AGAIN: u32 = 3;
/// With less, a difference between two tracks' samples may be chance.
const LEAST_COMPARED_NS: f64 = 1e8;
const ROOT: usize = 0;

#[derive(Clone, Copy, Default)]
struct TrackShare {
    bytes: f64,
    /// Sampled in libraries' file code, and elsewhere.
    library_ns: f64,
    other_ns: f64,
}

/// A function on the path of some operations. Sums include its callees.
#[derive(Default)]
struct Node {
    /// `None` for the root.
    called: Option<Called>,
    parent: usize,
    children: BTreeMap<Name, usize>,
    /// On the critical path.
    operations_ns: f64,
    /// All use of the files that it touches, since a folded run has only its first operation's path.
    used: Use,
    /// Of the operations that it makes itself.
    files: BTreeSet<Name>,
    is_named_for_it: bool,
    by_track: BTreeMap<u32, TrackShare>,
    /// The most that one track was seen to enter it.
    entries: u32,
    /// Files are its job, or that of a caller.
    is_in_job: bool,
    /// Its time on the critical path that serves files, if it was not exact.
    sampled_on_path_ns: f64,
}

pub struct Callers {
    /// Callers first.
    nodes: Vec<Node>,
    by_file: BTreeMap<Name, Use>,
    /// The sampled frames that serve files.
    pub frames: FxHashSet<u32>,
}

/// Of a sampled frame: where its path leaves those of the operations, and whether it goes on into
/// a library's file code.
#[derive(Clone, Copy, Default)]
struct Branch {
    node: usize,
    role: Option<Role>,
    is_cut: bool,
}

impl Callers {
    pub fn new(facts: &Facts, usage: &Usage) -> Self {
        let mut by_file = BTreeMap::<_, Use>::new();
        usage.own.iter().for_each(|(&(_, file), used)| by_file.entry(file).or_default().add(used));
        let mut callers =
            Self { nodes: vec![Node::default()], by_file, frames: FxHashSet::default() };
        // A function keeps the line of its costliest operation.
        let mut uses = Vec::from_iter(&usage.own);
        uses.sort_by_key(|&(key, used)| (Reverse(used.ns as i64), key));
        let (mut ends, mut touched) = (FxHashMap::default(), FxHashSet::default());
        for (&(site, file), used) in uses {
            let end =
                *ends.entry(site).or_insert_with(|| callers.add(facts.names.path_of_site(site)));
            callers.nodes[end].files.insert(file);
            callers.update_path(end, |node| node.operations_ns += used.on_path_ns);
            let first_time = callers.outwards(end).take_while(|&node| touched.insert((node, file)));
            for node in Vec::from_iter(first_time) {
                callers.nodes[node].used.add(&callers.by_file[&file]);
            }
        }
        for (&(site, track), bytes) in &usage.bytes {
            let Some(&end) = ends.get(&site) else { continue };
            callers.update_path(end, |node| node.by_track.entry(track).or_default().bytes += bytes);
        }
        for node in &mut callers.nodes {
            let says_it = |called: Called| names::says_it(&called.function, node.used.is_writing());
            node.is_named_for_it =
                node.called.filter(Called::has_telling_name).is_some_and(says_it);
        }
        callers
    }

    fn add<'a>(&mut self, path: impl Iterator<Item = &'a SiteFrame>) -> usize {
        path.filter_map(Called::of_site).fold(ROOT, |parent, called| {
            let next = self.nodes.len();
            let node = *self.nodes[parent].children.entry(called.function).or_insert(next);
            if node == next {
                self.nodes.push(Node { called: Some(called), parent, ..Node::default() });
            }
            node
        })
    }

    fn outwards(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| (node != ROOT).then(|| self.nodes[node].parent))
    }

    fn update_path(&mut self, node: usize, mut update: impl FnMut(&mut Node)) {
        Vec::from_iter(self.outwards(node)).into_iter().for_each(|at| update(&mut self.nodes[at]));
    }

    /// A function that is not on these paths is passed over: it may be inlined in one of the tables.
    fn follow(&self, node: usize, function: Name) -> usize {
        self.nodes[node].children.get(&function).copied().unwrap_or(node)
    }

    fn branches(&self, tree: &CallTree) -> Vec<Branch> {
        let mut branches = Vec::<Branch>::with_capacity(tree.frames().len());
        let mut roles = FxHashMap::default();
        for frame in tree.frames() {
            let outer = frame.parent.map_or_else(Branch::default, |at| branches[at as usize]);
            let node = self.follow(outer.node, frame.function);
            let role =
                roles.entry((frame.function, frame.module)).or_insert_with(|| names::role(frame));
            let is_recorded = !self.nodes[node].files.is_empty();
            let role = outer.role.or(role.filter(|&role| role == Role::Conversion || is_recorded));
            let is_cut = outer.is_cut || frame.kind == FrameKind::Unknown;
            branches.push(Branch { node, role, is_cut });
        }
        branches
    }

    /// Decides which frames serve files.
    pub fn weigh(
        &mut self,
        facts: &Facts,
        tree: &CallTree,
        on_path: &[Mask],
    ) -> Result<(), TraceError> {
        let branches = self.branches(tree);
        // By frame: in all, and on the critical path.
        let mut times = vec![[0.0; 2]; branches.len()];
        let mut last_nodes = vec![ROOT; facts.tracks.all.len()];
        let mut entries = FxHashMap::<_, u32>::default();
        let mut of_tracks = BTreeMap::<_, f64>::new();
        let threads = Threads::of(facts, &facts.traced);
        threads.table(facts)?.for_each(|sample @ &Sample { frame, time_ns, .. }| {
            let Some(track) = threads.computing(facts, tree, sample) else { return };
            let is_on_path = on_path[track as usize].touches(time_ns, time_ns);
            times[frame as usize][0] += sample.duration_ns as f64;
            times[frame as usize][1] += f64::from(is_on_path) * sample.duration_ns as f64;
            let Branch { node, role, is_cut } = branches[frame as usize];
            *of_tracks.entry((node, track, role.is_some())).or_default() +=
                sample.duration_ns as f64;
            if is_cut {
                return;
            }
            let last = std::mem::replace(&mut last_nodes[track as usize], node);
            for named in self.outwards(node).filter(|&at| self.nodes[at].is_named_for_it) {
                if self.outwards(last).all(|earlier| earlier != named) {
                    *entries.entry((named, track)).or_default() += 1;
                }
            }
        })?;
        for ((node, _), count) in entries {
            self.nodes[node].entries = self.nodes[node].entries.max(count);
        }
        let sampled = || (0..).zip(&branches).zip(&times).filter(|(_, times)| times[0] > 0.0);
        for ((node, track, is_library), ns) in of_tracks {
            self.update_path(node, |node| {
                let share = node.by_track.entry(track).or_default();
                *(if is_library { &mut share.library_ns } else { &mut share.other_ns }) += ns;
            });
        }
        self.find_jobs();
        let converts = |node: &Node| node.is_in_proportion(|share| share.library_ns);
        let converts = Vec::from_iter(self.nodes.iter().map(converts));
        let mut lines = BTreeMap::<_, f64>::new();
        for ((frame, branch), &[_, on_path_ns]) in sampled() {
            if self.nodes[branch.node].is_in_job || (branch.role.is_some() && converts[branch.node])
            {
                self.frames.insert(frame);
                self.update_path(branch.node, |node| node.sampled_on_path_ns += on_path_ns);
                for outer in tree.path(frame) {
                    let node = branches[outer.frame as usize].node;
                    if self.nodes[node].called.is_some_and(|at| at.function == outer.function) {
                        *lines.entry((node, Called::from(outer).line)).or_default() += on_path_ns;
                    }
                }
            }
        }
        self.take_costliest(lines);
        Ok(())
    }

    /// A function has the line of its operations, unless another takes longer.
    fn take_costliest(&mut self, lines: BTreeMap<(usize, Option<(Name, u32)>), f64>) {
        let mut most_ns = Vec::from_iter(self.nodes.iter().map(|node| node.operations_ns));
        for ((node, line), ns) in lines {
            if let Some(called) = self.nodes[node].called.as_mut().filter(|_| ns > most_ns[node]) {
                (called.line, most_ns[node]) = (line, ns);
            }
        }
    }

    fn find_jobs(&mut self) {
        let program_ns = self.nodes[ROOT].other_ns();
        for number in 1..self.nodes.len() {
            let node = &self.nodes[number];
            let most = MOST_OF_PROGRAM[usize::from(node.entries >= AGAIN_AND_AGAIN)];
            let is_job = node.is_named_for_it
                && node.entries > 0
                && node.other_ns() <= most * program_ns
                && node.is_in_proportion(|share| share.library_ns + share.other_ns);
            self.nodes[number].is_in_job = is_job || self.nodes[node.parent].is_in_job;
        }
    }

    /// For the path of an MPI call, outermost first.
    pub fn is_in_job<'a>(&self, path: impl Iterator<Item = &'a SiteFrame>) -> bool {
        let functions = path.filter_map(|frame| frame.function);
        self.nodes[functions.fold(ROOT, |node, function| self.follow(node, function))].is_in_job
    }

    /// Roughly.
    pub fn on_path_ns(&self) -> f64 {
        self.nodes[ROOT].on_path_ns()
    }

    /// The function of the program in which most of the time lies, and the files below it, the
    /// costliest first.
    pub fn costliest(&self) -> (Option<Place>, Vec<(Name, Use)>) {
        let weight = |&node: &usize| self.nodes[node].on_path_ns();
        let path = Vec::from_iter(std::iter::successors(Some(ROOT), |node| {
            let children = || self.nodes[*node].children.values();
            let heaviest = children().max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
            let own_ns = weight(node) - children().map(weight).sum::<f64>();
            (weight(heaviest) > own_ns).then_some(*heaviest)
        }));
        let end = path[path.len() - 1];
        (self.place(&path), self.files_below(end))
    }

    fn place(&self, path: &[usize]) -> Option<Place> {
        let nodes = Vec::from_iter(path.iter().map(|&node| &self.nodes[node]));
        let last =
            nodes.iter().rposition(|node| node.called.is_some_and(|at| at.has_telling_name()))?;
        let names = nodes[..=last].iter().filter_map(|node| Some(node.called?.function)).collect();
        let callers = || nodes[..last].iter().rev();
        let mut place =
            Place::new(nodes[last].called?, callers().filter_map(|node| node.called), false, names);
        let job = callers().find(|node| node.is_named_for_it && node.is_in_job);
        let job = job.filter(|_| !nodes[last].is_named_for_it).and_then(|job| job.called);
        place.under = place.under.or(job);
        Some(place)
    }

    fn files_below(&self, top: usize) -> Vec<(Name, Use)> {
        let below = (top..self.nodes.len()).filter(|&node| self.outwards(node).any(|at| at == top));
        let names = BTreeSet::from_iter(below.flat_map(|node| &self.nodes[node].files));
        let mut files = Vec::from_iter(names.into_iter().map(|file| (*file, self.by_file[file])));
        // The time outside the operations goes with the bytes.
        let top = &self.nodes[top];
        let ns_per_byte =
            (top.on_path_ns() - top.used.on_path_ns).max(0.0) / top.used.bytes().max(1.0);
        let cost = |used: &Use| used.on_path_ns + ns_per_byte * used.bytes();
        files.sort_by(|a, b| cost(&b.1).total_cmp(&cost(&a.1)));
        files
    }
}

impl Node {
    fn other_ns(&self) -> f64 {
        self.by_track.values().map(|share| share.other_ns).sum()
    }

    fn is_in_proportion(&self, sampled_ns: impl Fn(&TrackShare) -> f64) -> bool {
        let shares = || self.by_track.values();
        // Work that one track does and another with as many bytes does not is no part of the output.
        let is_lopsided =
            shares().max_by(|a, b| sampled_ns(a).total_cmp(&sampled_ns(b))).is_some_and(|most| {
                let does_without = |other: &TrackShare| {
                    other.bytes > most.bytes / 2.0 && sampled_ns(other) < sampled_ns(most) / 4.0
                };
                most.bytes > 0.0
                    && sampled_ns(most) >= LEAST_COMPARED_NS
                    && shares().any(does_without)
            });
        // Samples of the operations themselves may exceed their time by chance.
        let most_ns = 2.0 * self.used.ns + SLOWEST_NS_PER_BYTE * self.used.bytes();
        !is_lopsided && shares().map(&sampled_ns).sum::<f64>() <= most_ns
    }

    fn on_path_ns(&self) -> f64 {
        self.sampled_on_path_ns.max(self.operations_ns)
    }
}
