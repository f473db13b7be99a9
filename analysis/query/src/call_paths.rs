//! The `sites` table as call paths. Sites with the same lines are one path, since inlining and
//! unrolling give one line several sites.

use rankscope_trace::rows::SiteFrame;
use rankscope_trace::{Name, TraceError, TraceFolder};
use rustc_hash::FxHashMap;

/// The inner frames of some paths: a tree that grows from the line of the call to its callers.
struct Node {
    frame: SiteFrame,
    callee: Option<u32>,
    callers: Vec<u32>,
}

pub struct CallPaths {
    nodes: Vec<Node>,
    /// Each site's innermost and outermost node.
    pub ends: FxHashMap<u32, [u32; 2]>,
}

impl CallPaths {
    pub fn of(trace: &TraceFolder) -> Result<Self, TraceError> {
        let mut paths = Self { nodes: Vec::new(), ends: FxHashMap::default() };
        let mut numbers = FxHashMap::default();
        trace.table::<SiteFrame>()?.for_each(|&frame| {
            let Self { nodes, ends } = &mut paths;
            let inner = ends.get(&frame.site).copied().filter(|_| frame.depth > 0);
            if inner.is_none() && frame.depth > 0 {
                return;
            }
            let callee = inner.map(|[_, outermost]| outermost);
            let node = *numbers.entry((callee, line_or_address(&frame))).or_insert_with(|| {
                let node = nodes.len() as u32;
                nodes.push(Node { frame, callee, callers: Vec::new() });
                if let Some(callee) = callee {
                    nodes[callee as usize].callers.push(node);
                }
                node
            });
            ends.insert(frame.site, [inner.map_or(node, |[innermost, _]| innermost), node]);
        })?;
        Ok(paths)
    }

    pub fn frame(&self, node: u32) -> &SiteFrame {
        &self.nodes[node as usize].frame
    }

    /// From this frame in to the one that made the call.
    pub fn inwards(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |&node| self.nodes[node as usize].callee)
    }

    /// The other frames that call the same inner frames.
    pub fn rivals(&self, node: u32) -> impl Iterator<Item = &SiteFrame> {
        let callee = self.nodes[node as usize].callee;
        let callers = callee.into_iter().flat_map(|callee| &self.nodes[callee as usize].callers);
        callers.filter(move |&&other| other != node).map(|&other| self.frame(other))
    }
}

fn line_or_address(frame: &SiteFrame) -> (bool, Name, u64) {
    match (frame.file, frame.line) {
        (Some(file), Some(line)) => (true, file, line.into()),
        _ => (false, frame.module, frame.offset),
    }
}
