//! The few things worth changing, in plain words.

mod calls;
mod delays;
mod harm;

use std::collections::BTreeMap;

use rankscope_text::format::{self, count};
use rankscope_trace::Rank;
use serde::Serialize;

use super::{Facts, Iterations};
use rankscope_graph::Code;
use rankscope_query::{Window, seconds};

const MOST: usize = 5;
const MOST_STALLS: usize = 3;
/// A smaller gain is lost in the noise of starting a job.
const LEAST_GAIN_S: f64 = 2e-3;
/// Of the run. What noise can cause must gain more to be worth a finding.
const STEADY_SHARE: f64 = 0.05;
const NOISY_SHARE: f64 = 0.15;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// `imbalance`, `varying_delay`, `thread_imbalance`, `serial_code`, `communication`, `io`,
    /// `contention` or `slow_iterations`.
    pub kind: &'static str,
    pub text: String,
    pub gain_s: f64,
    /// The ranks at fault; empty if it is all of them.
    pub cause_ranks: Vec<Rank>,
    /// Where the code at fault ends, and begins if it is computation.
    pub site: Option<String>,
    pub from_site: Option<String>,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Evidence {
    pub facts: Vec<String>,
    /// Where a timeline shows it best.
    pub rank: Rank,
    pub start_s: f64,
    pub end_s: f64,
    #[serde(skip)]
    pub lane: usize,
    #[serde(skip)]
    pub during: Window,
    /// A moment of that lane in which the fault is at work.
    #[serde(skip)]
    pub moment_ns: i64,
}

impl Evidence {
    fn new(of: &Facts, facts: Vec<String>, lane: usize, during: Window, moment_ns: i64) -> Self {
        let (start_s, end_s) = (seconds(during.start_ns), seconds(during.end_ns));
        Self { facts, rank: of.rank(lane as u32), start_s, end_s, lane, during, moment_ns }
    }
}

/// `on_path` is the critical path's time in each code.
pub(super) fn find(
    facts: &Facts,
    on_path: &BTreeMap<Code, i64>,
    iterations: Option<&Iterations>,
) -> Vec<Finding> {
    let mut findings = delays::find(facts, on_path, iterations);
    findings.extend(calls::find(facts, on_path));
    findings.retain(|finding| finding.gain_s >= LEAST_GAIN_S);
    let explained_s: f64 = findings.iter().map(|finding| finding.gain_s).sum();
    let stalls = iterations.and_then(|iterations| slow_iterations(facts, iterations));
    findings.extend(stalls.filter(|it| it.gain_s > (2.0 * explained_s).max(LEAST_GAIN_S)));
    findings.sort_by(|a, b| b.gain_s.total_cmp(&a.gain_s));
    findings.truncate(MOST);
    findings
}

fn is_worth(facts: &Facts, gain_ns: f64, share: f64) -> bool {
    gain_ns > share * facts.runtime_ns as f64
}

fn time(ns: f64) -> String {
    format::seconds(ns / 1e9)
}

/// `6.00 s (60%)`.
fn of_run(facts: &Facts, ns: f64) -> String {
    format!("{} ({:.0}%)", time(ns), 100.0 * ns / facts.runtime_ns.max(1) as f64)
}

/// Only a few make a finding. Many slow ones are the program's rhythm, as when it rebuilds lists.
fn slow_iterations(facts: &Facts, iterations: &Iterations) -> Option<Finding> {
    let (worst, slow) = (
        iterations.outliers.first()?,
        &iterations.outliers[..iterations.outliers.len().min(MOST_STALLS)],
    );
    let gain_ns = slow.iter().map(|it| it.duration_s - iterations.median_s).sum::<f64>() * 1e9;
    let each: Vec<_> = slow
        .iter()
        .map(|it| format!("number {} takes {}", it.index, format::seconds(it.duration_s)))
        .collect();
    let text = format!(
        "Slow iterations: most of the {} take about {}, but {}. Bringing that down would save about {}.",
        count(iterations.count as u64),
        format::seconds(iterations.median_s),
        each.join(", "),
        of_run(facts, gain_ns),
    );
    let known = vec![format!("An iteration begins with the computation {}.", iterations.marker)];
    let lane = facts.lanes.of_rank(iterations.rank).start;
    (is_worth(facts, gain_ns, NOISY_SHARE) && !facts.meta.is_crowded()).then(|| Finding {
        kind: "slow_iterations",
        text,
        gain_s: gain_ns / 1e9,
        cause_ranks: Vec::new(),
        site: None,
        from_site: None,
        evidence: Evidence::new(facts, known, lane, worst.during, worst.during.middle_ns()),
    })
}
