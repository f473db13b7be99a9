//! The few things worth changing, in plain words.
//!
//! A new kind of finding is a file with a function like [`calls::find`], and its entry in [`FINDERS`].

mod balancing;
mod calls;
mod caused_waits;
mod delays;
mod explanation;
mod file_access;
mod finding;
mod gpu_idle;
mod polling;
mod processors;
mod slow_iterations;
mod unexpected;

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;
use rankscope_text::format::seconds;
use rankscope_trace::{CallTree, TraceError};
use rustc_hash::FxHashSet;

use self::finding::{Analysis, LEAST_GAIN_S};
pub use self::finding::{Evidence, Finding};
pub use self::processors::{KIND as WAITING_FOR_CPU, note as note_on_processors};
use crate::facts::Facts;
use crate::file_access::Files;
use crate::idling::Idling;
use crate::inside::Difference;
use crate::iterations::Iterations;
use crate::path::CriticalPath;
use crate::unexpected::Searches;

const FINDERS: &[fn(&Analysis) -> Vec<Finding>] = &[
    processors::find,
    file_access::find,
    delays::find,
    gpu_idle::find,
    polling::find,
    unexpected::find,
    calls::find,
    slow_iterations::find,
];

const MOST: usize = 5;

pub fn find(
    facts: &Facts,
    path: &CriticalPath,
    on_path: &BTreeMap<Code, i64>,
    iterations: Option<&Iterations>,
    (searches, idling): (Option<&Searches>, Option<&Idling>),
) -> Result<Vec<Finding>, TraceError> {
    let tree = CallTree::of(facts.trace)?;
    let Files { of_mpi: mpi_file, own } = Files::find(facts, &tree, path, on_path)?;
    let access = own.as_ref().filter(|access| file_access::is_reported(facts, access));
    let mut findings = Vec::<Finding>::new();
    for find in FINDERS {
        // Waits for a processor are out of the run already.
        let in_run = findings.iter().filter(|finding| finding.kind != processors::KIND);
        let explained_s = in_run.map(|finding| finding.gain_s).sum();
        findings.extend(find(&Analysis {
            facts,
            on_path,
            iterations,
            searches,
            idling,
            access,
            mpi_file,
            explained_s,
        }));
        findings.retain(|finding| finding.gain_s >= LEAST_GAIN_S);
    }
    findings.sort_by(|a, b| b.gain_s.total_cmp(&a.gain_s));

    let no_frames = FxHashSet::default();
    let frames = (&tree, access.map_or(&no_frames, |access| &access.frames));
    let lesser = findings.split_off(findings.len().min(MOST));
    let explained = findings.into_iter().map(|mut finding| {
        if let Some(stretches) = finding.stretches.take() {
            let difference = Difference::of(facts, frames, path, &stretches)?;
            finding = explanation::add(facts, finding, &stretches.contrast, difference);
        }
        finding.balancing.take().map(|cure| cure.cap(facts, &tree, &mut finding)).transpose()?;
        Ok(finding)
    });
    let mut findings = explained.collect::<Result<Vec<_>, TraceError>>()?;
    findings.sort_by(|a, b| b.gain_s.total_cmp(&a.gain_s));
    findings.extend(lesser);
    Ok(findings)
}

/// Keeps the largest, and returns a note on the others.
pub fn abridge(findings: &mut Vec<Finding>) -> Option<String> {
    let rest = findings.split_off(findings.len().min(MOST));
    let most = seconds(rest.first()?.gain_s);
    Some(match rest.len() {
        1 => format!("One more finding is left out. It would save {most}."),
        more => format!("{more} more findings are left out. None would save over {most}."),
    })
}
