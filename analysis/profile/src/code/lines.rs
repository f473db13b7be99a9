//! Time by line of source.

use rankscope_trace::rows::Frame;
use rankscope_trace::{CallTree, Name};
use rustc_hash::FxHashMap;

use super::functions::Functions;
use super::weight::Weights;

/// A line has a row for each function that it is part of.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LineRow {
    pub file: Name,
    pub line: u32,
    pub own: Weights,
    /// With all that it calls. Recursion counts once.
    pub total: Weights,
    pub(super) function: usize,
}

impl LineRow {
    /// Orders the lines of a function.
    pub(super) fn cost(&self) -> impl Ord + use<> {
        (self.own.both().ns, self.total.both().ns, self.file, self.line)
    }

    pub(super) fn location(&self) -> String {
        let frame = Frame { file: Some(self.file), line: Some(self.line), ..Frame::default() };
        frame.location().unwrap_or_default()
    }
}

pub fn rows(tree: &CallTree, by_frame: &[Weights], functions: &Functions) -> Vec<LineRow> {
    // Each with the last path that counted for it.
    let mut lines = FxHashMap::<_, (Weights, Weights, Option<u32>)>::default();
    for (innermost, &weights) in (0..).zip(by_frame).filter(|(_, sum)| sum.both().samples > 0) {
        for frame in tree.path(innermost) {
            let Some(place) = frame.file.zip(frame.line) else { continue };
            let (own, total, last) = lines.entry((place, functions.number(frame))).or_default();
            if frame.frame == innermost {
                *own += weights;
            }
            if last.replace(innermost) != Some(innermost) {
                *total += weights;
            }
        }
    }
    let row =
        |(((file, line), function), (own, total, _))| LineRow { file, line, own, total, function };
    lines.into_iter().map(row).collect()
}
