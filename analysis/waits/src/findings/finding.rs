//! What a finding is, and what one is made from.

use std::collections::BTreeMap;

use rankscope_graph::tracks::Code;
use rankscope_query::{Window, seconds};
use rankscope_text::format;
use rankscope_trace::{Name, Rank};
use rankscope_work::stored::is_printing;
use serde::{Deserialize, Serialize};

use super::balancing::Balancing;
use crate::facts::Facts;
use crate::file_access::FileAccess;
use crate::idling::Idling;
use crate::inside::{Place, Stretches};
use crate::iterations::Iterations;
use crate::unexpected::Searches;

/// A smaller gain is lost in the noise of starting a job.
pub const LEAST_GAIN_S: f64 = 2e-3;
/// Of the run. What noise can cause must gain more to be worth a finding.
pub const STEADY_SHARE: f64 = 0.05;
pub const NOISY_SHARE: f64 = 0.15;
/// Of the time that waits for a processor cost. Switching, and cold caches after it, stay in the run.
const SWITCHING_SHARE: f64 = 0.05;
/// Of the lines of one sort in the evidence.
pub const LISTED: usize = 3;

pub struct Analysis<'a> {
    pub facts: &'a Facts<'a>,
    /// The critical path's time in each code.
    pub on_path: &'a BTreeMap<Code, i64>,
    pub iterations: Option<&'a Iterations>,
    pub searches: Option<&'a Searches>,
    pub idling: Option<&'a Idling>,
    /// Set if it is worth a finding.
    pub access: Option<&'a FileAccess>,
    /// The costliest file of the `MPI_File` calls.
    pub mpi_file: Option<Name>,
    /// The gains of the findings so far.
    pub explained_s: f64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Such as `imbalance`.
    pub kind: Name,
    pub text: String,
    pub gain_s: f64,
    /// The ranks at fault; empty if it is all of them.
    pub cause_ranks: Vec<Rank>,
    /// Where the code at fault ends, and begins if it is computation.
    pub site: Option<String>,
    pub from_site: Option<String>,
    /// The innermost function that holds most of the gain, and its costliest line.
    pub function: Option<Name>,
    pub line: Option<String>,
    /// From the outermost function to that one.
    pub path: Vec<Name>,
    /// The innermost of the user's regions that holds most of the gain.
    pub region: Option<Name>,
    pub file: Option<Name>,
    pub evidence: Evidence,
    /// Where to look for the function and the region.
    #[serde(skip)]
    pub(crate) stretches: Option<Stretches>,
    /// The cure, if it is to be replayed.
    #[serde(skip)]
    pub(super) balancing: Option<Balancing>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub facts: Vec<String>,
    /// Where a timeline shows it best.
    pub rank: Rank,
    pub start_s: f64,
    pub end_s: f64,
    #[serde(skip_serializing_if = "is_printing")]
    pub lane: usize,
    #[serde(skip_serializing_if = "is_printing")]
    pub during: Window,
    /// A moment of that lane in which the fault is at work.
    #[serde(skip_serializing_if = "is_printing")]
    pub moment_ns: i64,
}

impl Finding {
    /// The advice is the text's last sentence.
    pub(super) fn advice_start(&self) -> usize {
        self.text.rfind(". ").map_or(0, |end| end + 2)
    }

    pub(super) fn new(kind: &'static str, text: String, gain_ns: f64, evidence: Evidence) -> Self {
        let (cause_ranks, site, from_site, function, line, path, region, file, stretches) =
            Default::default();
        Self {
            kind: kind.into(),
            text,
            gain_s: gain_ns / 1e9,
            cause_ranks,
            site,
            from_site,
            function,
            line,
            path,
            region,
            file,
            evidence,
            stretches,
            balancing: None,
        }
    }

    pub(super) fn at(mut self, facts: &Facts, place: Option<&Place>) -> Self {
        let Some(place) = place else { return self };
        self.evidence.facts.extend(place.evidence(facts.meta));
        let (function, line) = (Some(place.called.function), place.line());
        Self { function, line, path: place.path.clone(), ..self }
    }

    pub(super) fn in_code(self, facts: &Facts, code: Code) -> Self {
        if let Some(work) = facts.work(code) {
            let (function, site) = (facts.names.function(work).name, facts.site(work));
            let callers = facts.names.path(work).filter_map(|frame| frame.function);
            let line = site.clone().filter(|_| {
                facts.names.path(work).last().is_some_and(|frame| frame.line.is_some())
            });
            return Self {
                function: Some(function),
                path: callers.chain([function]).collect(),
                line,
                site,
                stretches: None,
                ..self
            };
        }
        let from_site = code.from().and_then(|from| facts.site(from));
        Self { site: facts.site(code.to()), from_site, ..self }
    }
}

impl Evidence {
    pub(super) fn new(of: &Facts, facts: Vec<String>, track: u32, during: Window) -> Self {
        let [start_s, end_s] = [during.start_ns, during.end_ns].map(seconds);
        let moment_ns = during.middle_ns();
        Self {
            facts,
            rank: of.rank(track),
            start_s,
            end_s,
            lane: track as usize,
            during,
            moment_ns,
        }
    }
}

pub fn is_worth(facts: &Facts, gain_ns: f64, share: f64) -> bool {
    let taken_out_ns = (facts.real_runtime_ns() - facts.runtime_ns) as f64;
    gain_ns > share * facts.runtime_ns as f64 + SWITCHING_SHARE * taken_out_ns
}

pub fn time(ns: f64) -> String {
    format::seconds(ns / 1e9)
}

/// `6.00 s (60%)`.
pub fn of_run(facts: &Facts, ns: f64) -> String {
    with_share(ns, facts.real_runtime_ns())
}

/// `6.00 s (60%) of the critical path`, which is shorter than a run that waited for processors.
pub fn of_path(facts: &Facts, ns: f64) -> String {
    with_share(ns, facts.runtime_ns) + " of the critical path"
}

/// In a region, the critical path can be longer than any one rank's time.
fn with_share(ns: f64, whole_ns: i64) -> String {
    format!("{} ({:.0}%)", time(ns), (100.0 * ns / whole_ns.max(1) as f64).min(100.0))
}
