//! The few things worth changing, in plain words.
//!
//! A new kind of finding is a file with a function like [`calls::find`], and its entry in [`FINDERS`].

mod calls;
mod caused_waits;
mod delays;
mod finding;
mod slow_iterations;

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;

use self::finding::{Analysis, LEAST_GAIN_S};
pub use self::finding::{Evidence, Finding};
use crate::facts::Facts;
use crate::iterations::Iterations;

const FINDERS: &[fn(&Analysis) -> Vec<Finding>] =
    &[delays::find, calls::find, slow_iterations::find];

const MOST: usize = 5;

pub fn find(
    facts: &Facts,
    on_path: &BTreeMap<Code, i64>,
    iterations: Option<&Iterations>,
) -> Vec<Finding> {
    let mut findings = Vec::<Finding>::new();
    for find in FINDERS {
        let explained_s = findings.iter().map(|finding| finding.gain_s).sum();
        findings.extend(find(&Analysis { facts, on_path, iterations, explained_s }));
        findings.retain(|finding| finding.gain_s >= LEAST_GAIN_S);
    }
    findings.sort_by(|a, b| b.gain_s.total_cmp(&a.gain_s));
    findings.truncate(MOST);
    findings
}
