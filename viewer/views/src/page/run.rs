//! What the page says of one run.

use rankscope_checks::{Checked, Problem};
use rankscope_models::from_trace::{FitError, Fitted};
use rankscope_profile::Profile;
use rankscope_text::format::seconds;
use rankscope_timeline::{Raster, Timeline};
use rankscope_trace::Meta;
use rankscope_waits::{Diagnosis, Finding};

use super::limited;
use super::matrix::MatrixPart;
use super::table::Table;
use super::timeline::TimelinePart;
use crate::fit::{Block, blocks, figure};
use crate::text::Detail;
use crate::words::percent;
use crate::{check, diagnosis, summary};

const LONGEST_NAME: usize = 240;
const LONGEST_TEXT: usize = 1200;
const MOST_ITEMS: usize = 20;
const ONE_LINE: usize = 1 << 20;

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
    pub(super) verdict: Option<&'static str>,
    pub(super) findings: Vec<FindingPart>,
    pub(super) efficiencies: Vec<Bar>,
    pub(super) timeline: TimelinePart,
    pub(super) waits: Vec<Table>,
    pub(super) path: Vec<String>,
    pub(super) profile: Vec<Table>,
    pub(super) matrix: Option<MatrixPart>,
    pub(super) models: Vec<ModelBlock>,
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

pub struct Bar {
    pub name: &'static str,
    pub depth: usize,
    pub percent: String,
}

pub enum ModelBlock {
    Title(String),
    Paragraph(String),
    Table(Table),
    List(Vec<String>),
}

impl RunPart {
    /// `is_alone` leaves room for a finer matrix.
    pub fn new(run: &RunResults, is_alone: bool) -> Self {
        let RunResults {
            name,
            meta,
            profile,
            diagnosis,
            checked,
            timeline: (timeline, raster),
            fitted,
        } = *run;
        let mut facts = summary::facts(profile, Detail::Page);
        facts.push((
            "Ideal network",
            format!(
                "{}, with no latency and no limit to the bandwidth",
                seconds(diagnosis.ideal_duration_s)
            ),
        ));
        facts.push((
            "Left out",
            format!(
                "{} of start-up and {} of shutdown",
                seconds(diagnosis.startup_s),
                seconds(diagnosis.shutdown_s)
            ),
        ));
        facts.extend(meta.mpi_library.lines().next().map(|it| ("MPI", it.replace('\t', " "))));
        facts.extend(started(meta).map(|it| ("Started", it)));
        let bar = |(name, depth, value)| Bar { name, depth, percent: percent(Some(value)) };
        let path = [
            diagnosis::critical_path(diagnosis, false, ONE_LINE),
            diagnosis::iterations(diagnosis, ONE_LINE),
        ];
        let verdict = match checked.problems.len() {
            0 => Some(check::verdict(checked) + "."),
            1..=MOST_ITEMS => None,
            all => Some(Detail::Page.more(all - MOST_ITEMS, "problem")),
        };
        Self {
            name: limited(name, LONGEST_NAME),
            facts: facts
                .into_iter()
                .map(|(name, value)| (name, limited(&value, LONGEST_NAME)))
                .collect(),
            warnings: texts(
                Vec::from_iter(diagnosis.warnings.iter().map(ToString::to_string))
                    .iter()
                    .chain(&diagnosis.notes),
            ),
            problems: checked.problems.iter().take(MOST_ITEMS).map(problem).collect(),
            check_remarks: texts(verdict.iter().chain(&checked.whereabouts).chain(&checked.notes)),
            verdict: diagnosis.findings.is_empty().then(|| diagnosis::verdict(diagnosis)),
            findings: diagnosis.findings.iter().take(MOST_ITEMS).map(finding).collect(),
            efficiencies: diagnosis.efficiency.iter().flat_map(|it| it.rows()).map(bar).collect(),
            timeline: TimelinePart::new(meta, timeline, raster),
            waits: Table::of_sections(diagnosis::waits(diagnosis, Detail::Page)),
            path: texts(path.iter().flatten()),
            profile: Table::of_sections(summary::TABLES.map(|table| table(profile, Detail::Page))),
            matrix: MatrixPart::new(profile, if is_alone { 64 } else { 32 }),
            models: match fitted {
                Ok(fitted) => blocks(fitted).into_iter().map(model_block).collect(),
                Err(error) => {
                    let text = error.to_string();
                    let reason =
                        text.lines().next().and_then(|it| it.strip_prefix(name)).unwrap_or(".");
                    vec![ModelBlock::Paragraph(limited(
                        &format!("There is none{reason}."),
                        LONGEST_TEXT,
                    ))]
                }
            },
            model_svg: fitted.as_ref().ok().map(|fitted| figure(&fitted.main.fit).to_svg()),
        }
    }
}

fn texts<'a>(all: impl Iterator<Item = &'a String>) -> Vec<String> {
    all.take(MOST_ITEMS).map(|text| limited(text.trim(), LONGEST_TEXT)).collect()
}

fn started(meta: &Meta) -> Option<String> {
    let time = chrono::DateTime::from_timestamp_nanos(meta.start_unix_ns).naive_utc();
    (meta.start_unix_ns > 0).then(|| format!("{:.16} UTC", time.to_string()))
}

fn finding(finding: &Finding) -> FindingPart {
    FindingPart {
        label: seconds(finding.gain_s),
        text: limited(&finding.text, LONGEST_TEXT),
        facts: texts(finding.evidence.facts.iter()),
        start_s: finding.evidence.start_s,
        end_s: finding.evidence.end_s,
    }
}

fn problem(problem: &Problem) -> FindingPart {
    FindingPart {
        label: check::heading(problem),
        text: limited(&problem.text, LONGEST_TEXT),
        facts: texts(problem.details.iter()),
        start_s: problem.time_s,
        end_s: problem.during.end_ns as f64 / 1e9,
    }
}

fn model_block(block: Block) -> ModelBlock {
    match block {
        Block::Title(text) => ModelBlock::Title(limited(&text, LONGEST_NAME)),
        Block::Paragraph(text) => ModelBlock::Paragraph(limited(&text, LONGEST_TEXT)),
        Block::Table(sheet) => ModelBlock::Table(Table::new(&sheet, Vec::new())),
        Block::List(_, items) => ModelBlock::List(texts(items.iter())),
    }
}
