//! What the page says of one run.

use itertools::{Itertools, chain};
use rankscope_checks::{Checked, Problem};
use rankscope_models::{FitError, Fitted};
use rankscope_profile::{Profile, Transfers};
use rankscope_text::format::seconds;
use rankscope_timeline::{Raster, Timeline};
use rankscope_trace::Meta;
use rankscope_waits::{Diagnosis, Finding};

use super::flame::FlamePart;
use super::html::{self, MOST_ITEMS, Table};
use super::matrix::MatrixPart;
use super::timeline::TimelinePart;
use crate::fit::{Block, blocks, figure};
use crate::text::Detail;
use crate::words::{lifecycle, percent};
use crate::{check, diagnosis, summary};

const ONE_LINE: usize = 1 << 20;
const FLAME_BYTES: usize = 800_000;

/// All that was worked out about a run.
pub struct RunResults<'a> {
    pub name: &'a str,
    pub meta: &'a Meta,
    pub profile: &'a Profile,
    pub diagnosis: &'a Diagnosis,
    pub checked: &'a Checked,
    pub timeline: (&'a Timeline, &'a Raster),
    pub fitted: &'a Result<Fitted, FitError>,
}

pub struct RunPart {
    pub(super) name: String,
    pub(super) facts: Vec<(&'static str, String)>,
    pub(super) warnings: Vec<String>,
    pub(super) problems: Vec<FindingPart>,
    /// What else there is to say of the check.
    pub(super) check_remarks: Vec<String>,
    pub(super) verdict: Option<String>,
    pub(super) findings: Vec<FindingPart>,
    /// Each with its depth and its percentage.
    pub(super) efficiencies: Vec<(&'static str, usize, String)>,
    pub(super) timeline: TimelinePart,
    pub(super) waits: Vec<Table>,
    pub(super) path: Vec<String>,
    pub(super) flame: Option<FlamePart>,
    pub(super) profile: Vec<Table>,
    pub(super) matrices: Vec<MatrixPart>,
    pub(super) models: Vec<Block>,
    pub(super) model_svg: Option<String>,
}

pub struct FindingPart {
    /// The gain, or the kind of problem.
    pub label: String,
    pub text: String,
    pub facts: Vec<String>,
    pub start_s: f64,
    pub end_s: f64,
}

impl RunPart {
    /// `is_alone` leaves room for a finer matrix and flame graph.
    pub fn new(run: &RunResults, is_alone: bool) -> Self {
        let RunResults { name, profile, diagnosis, checked, fitted, .. } = *run;
        let warnings = diagnosis.warnings.iter().map(ToString::to_string);
        let verdict = match checked.problems.len() {
            0 => Some(check::verdict(checked) + "."),
            all => Detail::Page.more(all.saturating_sub(MOST_ITEMS), "problem"),
        };
        let stacks = Vec::from_iter(checked.stacks.iter().take(MOST_ITEMS).map(check::stack_line));
        let check_remarks =
            chain!(&verdict, &checked.whereabouts, &stacks, &checked.notes).cloned();
        let bars = diagnosis.efficiency.iter().flat_map(|efficiency| efficiency.rows_that_apply());
        let path = diagnosis::critical_path(diagnosis, false, ONE_LINE);
        let matrix =
            |transfers| MatrixPart::new(profile, transfers, if is_alone { 64 } else { 32 });
        Self {
            name: html::name(name),
            facts: facts(run),
            warnings: html::texts(&warnings.chain(diagnosis.notes.clone()).collect_vec()),
            problems: checked.problems.iter().take(MOST_ITEMS).map(problem).collect(),
            check_remarks: html::texts(&check_remarks.collect_vec()),
            verdict: diagnosis
                .findings
                .is_empty()
                .then(|| html::text(&diagnosis::verdict(diagnosis))),
            findings: diagnosis.findings.iter().take(MOST_ITEMS).map(finding).collect(),
            efficiencies: bars.map(|(name, depth, share)| (name, depth, percent(share))).collect(),
            timeline: TimelinePart::new(run.meta, run.timeline.0, run.timeline.1),
            waits: html::tables(&diagnosis::waits(diagnosis, Detail::Page)),
            path: html::texts(
                &[
                    path,
                    diagnosis::gpu_idle(diagnosis, false, ONE_LINE),
                    diagnosis::iterations(diagnosis, ONE_LINE),
                ]
                .concat(),
            ),
            flame: FlamePart::new(&profile.code, FLAME_BYTES / if is_alone { 1 } else { 4 }),
            profile: html::tables(&summary::sheets(profile, Detail::Page)),
            matrices: [Transfers::Messages, Transfers::Collectives]
                .into_iter()
                .filter_map(matrix)
                .collect(),
            models: fitted.as_ref().map_or_else(|error| vec![no_model(name, error)], blocks),
            model_svg: fitted.as_ref().ok().map(|fitted| figure(&fitted.main.fit).to_svg()),
        }
    }
}

fn facts(&RunResults { meta, profile, diagnosis, .. }: &RunResults) -> Vec<(&'static str, String)> {
    let ideal = seconds(diagnosis.ideal_duration_s);
    let mut facts = summary::facts(profile, Detail::Page);
    facts.push(("Ideal network", ideal + ", with no latency and no limit to the bandwidth"));
    facts.extend(lifecycle(diagnosis).map(|times| ("Left out", times)));
    facts.extend(meta.mpi_library.lines().next().map(|line| ("MPI", line.replace('\t', " "))));
    if meta.start_unix_ns > 0 && !meta.is_predicted() {
        let time = chrono::DateTime::from_timestamp_nanos(meta.start_unix_ns).naive_utc();
        facts.push(("Started", format!("{:.16} UTC", time.to_string())));
    }
    facts.into_iter().map(|(name, value)| (name, html::text(&value))).collect()
}

fn no_model(name: &str, error: &FitError) -> Block {
    let text = error.to_string();
    let reason = text.lines().next().and_then(|line| line.strip_prefix(name)).unwrap_or(".");
    Block::Paragraph(format!("There is none{reason}."))
}

fn finding(finding: &Finding) -> FindingPart {
    FindingPart {
        label: seconds(finding.gain_s),
        text: html::text(&finding.text),
        facts: html::texts(&finding.evidence.facts),
        start_s: finding.evidence.start_s,
        end_s: finding.evidence.end_s,
    }
}

fn problem(problem: &Problem) -> FindingPart {
    FindingPart {
        label: check::heading(problem),
        text: html::text(&problem.text),
        facts: html::texts(&problem.details),
        start_s: problem.time_s,
        end_s: problem.during.end_ns as f64 / 1e9,
    }
}
