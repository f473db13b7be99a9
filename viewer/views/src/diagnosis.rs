//! A diagnosis as the text that `analyze` prints.

use itertools::{Itertools, chain};
use rankscope_display::table::Sheet;
use rankscope_text::format::{count, seconds};
use rankscope_waits::{Diagnosis, Finding, Loss, WaitRow};

use crate::text::{Detail, WIDTH, hanging, list, notes, paragraphs};
use crate::words::{self, counted, or_blank, percent};

const BAR_WIDTH: usize = 30;
/// With a lower parallel efficiency and no finding, the verdict says where the time went.
const HEALTHY: f64 = 0.9;
const LOSSES: usize = 3;
/// Iterations that cover less of the run say so.
const MAIN_LOOP: f64 = 0.75;
const PATH_RANKS: usize = 4;
/// So many of the slowest iterations are named.
pub(crate) const OUTLIERS: usize = 3;

/// Lines of at most 80 columns. The findings come last, where a terminal leaves them on screen.
pub fn text(diagnosis: &Diagnosis, all: bool) -> String {
    let findings = (1..).zip(&diagnosis.findings);
    paragraphs(chain!(
        [run(diagnosis)],
        tables(diagnosis, all),
        [iterations(diagnosis, WIDTH), notes(&diagnosis.notes, WIDTH)],
        [hanging("", &verdict(diagnosis), WIDTH)],
        findings.map(|(number, found)| finding(number, found, WIDTH)),
    ))
}

pub(crate) fn verdict(diagnosis: &Diagnosis) -> String {
    if !diagnosis.findings.is_empty() {
        return "Findings".to_owned();
    }
    let lost: f64 = diagnosis.losses.iter().map(|loss| loss.share).sum();
    let mut text =
        "No findings: no one cause takes enough of the run to be worth a change.".to_owned();
    if lost > 1.0 - HEALTHY {
        let largest = diagnosis.losses.iter().take(LOSSES).filter(|loss| loss.share >= lost / 10.0);
        let mut largest = largest.map(|Loss { what, share, place }| {
            let place = or_blank(place.as_ref().map(|place| format!(", most of all in {place}")));
            format!("{} goes to {what}{place}", percent(*share))
        });
        text += &format!(
            " Still, {} of all threads' time is lost. {}.",
            percent(lost.min(1.0)),
            largest.join("; ")
        );
    }
    text
}

/// The time that the waits, the critical path and the iterations are parts of.
fn analysed_s(diagnosis: &Diagnosis) -> f64 {
    diagnosis.duration_without_cpu_waits_s.unwrap_or(diagnosis.duration_s)
}

pub(crate) fn finding(number: usize, finding: &Finding, width: usize) -> Vec<String> {
    let facts = list("   - ", &finding.evidence.facts, width);
    [hanging(&format!("{number}. "), &finding.text, width), facts].concat()
}

fn run(diagnosis: &Diagnosis) -> Vec<String> {
    let [duration, ideal] = [diagnosis.duration_s, diagnosis.ideal_duration_s].map(seconds);
    let ranks = counted(diagnosis.per_rank.len() as u64, "rank");
    let mut run = format!("{duration} on {ranks}");
    if let Some(shorter) = diagnosis.duration_without_cpu_waits_s.map(seconds) {
        run += &format!("; {shorter} without its waits for a processor");
    }
    if diagnosis.ranks > 1 {
        run += &format!("; {ideal} on an ideal network");
    }
    let mut lines = hanging("Run       ", &run, WIDTH);
    if let Some(selected) = &diagnosis.selection {
        lines.extend(hanging("Selected  ", &words::selection(selected), WIDTH));
    }
    lines.extend(words::lifecycle(diagnosis).map(|times| format!("Start-up  {times}")));
    lines
}

pub(crate) fn tables(diagnosis: &Diagnosis, all: bool) -> [Vec<String>; 5] {
    let [kinds, waits] = waits(diagnosis, Detail::of(all)).map(|sheet| sheet.lines(WIDTH));
    [
        efficiency(diagnosis),
        kinds,
        waits,
        critical_path(diagnosis, all, WIDTH),
        gpu_idle(diagnosis, all, WIDTH),
    ]
}

fn efficiency(diagnosis: &Diagnosis) -> Vec<String> {
    let Some(efficiency) = diagnosis.efficiency else { return Vec::new() };
    let row = |(name, depth, value): (&str, usize, f64)| {
        let name = "  ".repeat(depth + 1) + name;
        let bar = "■".repeat((value * BAR_WIDTH as f64).round() as usize);
        format!("{name:20}{:>6}  {bar:·<BAR_WIDTH$}", percent(value))
    };
    chain!(["Efficiency".to_owned()], efficiency.rows_that_apply().map(row)).collect()
}

/// By kind, and the longest.
pub(crate) fn waits(diagnosis: &Diagnosis, detail: Detail) -> [Sheet; 2] {
    let all_s = analysed_s(diagnosis) * diagnosis.threads as f64;
    let each = if diagnosis.threads > diagnosis.per_rank.len() { "Per thread" } else { "Per rank" };
    let kinds = detail
        .listing(&diagnosis.wait_kinds, "kind")
        .text("Waiting", |row| row.kind.name())
        .number("Count", |row| count(row.count))
        .number("Time", |row| seconds(row.time_s))
        .number(each, |row| percent(row.time_s / all_s));
    let waits = detail
        .listing(&diagnosis.waits, "wait")
        .number("Rank", |row| row.rank)
        .text("Wait", |row| row.kind.short_name())
        .text("At", |row| row.labels[0].clone().unwrap_or_else(|| row.function.to_string()))
        .number("Time", |row| seconds(row.time_s))
        .number("Cause", |row| format!("rank {}", row.cause_rank))
        .text("In its code", cause);
    [kinds.sheet(), waits.sheet()]
}

/// Where the rank at fault spent the time.
fn cause(row: &WaitRow) -> String {
    let place = if row.is_caused_by_computation { "before" } else { "at" };
    or_blank(row.labels[1].as_ref().map(|site| format!("{place} {site}")))
}

pub(crate) fn critical_path(diagnosis: &Diagnosis, all: bool, width: usize) -> Vec<String> {
    let Diagnosis { critical_path: ranks, critical_path_code: code, .. } = diagnosis;
    // In a region, the path can be longer than any one rank's time.
    let duration_s = analysed_s(diagnosis).max(ranks.iter().map(|row| row.time_s).sum());
    let shown = if all { usize::MAX } else { PATH_RANKS };
    let shares = ranks.iter().take(shown);
    let shares =
        shares.map(|row| format!("{} on rank {}", percent(row.time_s / duration_s), row.rank));
    let shares = shares.chain((ranks.len() > shown).then(|| "…".to_owned())).join(", ");
    let mut lines =
        ranks.first().map_or(Vec::new(), |_| hanging("Critical path: ", &shares, width));
    for row in code.iter().filter(|row| all || row.time_s >= 0.05 * duration_s) {
        lines.extend(hanging(&format!("{:>9}  ", seconds(row.time_s)), &row.code, width));
    }
    lines
}

pub(crate) fn gpu_idle(diagnosis: &Diagnosis, all: bool, width: usize) -> Vec<String> {
    let all_s: f64 = diagnosis.gpu_idle.iter().map(|row| row.time_s).sum();
    let rows = diagnosis.gpu_idle.iter().filter(|row| all || row.time_s >= 0.05 * all_s);
    let lines = rows
        .flat_map(|row| hanging(&format!("{:>9}  ", seconds(row.time_s)), &row.code, width))
        .collect_vec();
    chain!(lines.first().map(|_| "GPUs idled during:".to_owned()), lines.clone()).collect()
}

pub(crate) fn iterations(diagnosis: &Diagnosis, width: usize) -> Vec<String> {
    let Some(iterations) = &diagnosis.iterations else { return Vec::new() };
    let mut worst = iterations.outliers.iter().take(OUTLIERS).map(|slow| {
        let [duration, start] = [slow.duration_s, slow.start_s].map(seconds);
        format!("number {} ({duration}, from {start})", slow.index)
    });
    let slow = match iterations.outlier_count {
        0 => "None stands out.".to_owned(),
        1..=OUTLIERS => format!("Slow: {}.", worst.join(", ")),
        many => format!("{} are slow, most of all {}.", count(many as u64), worst.join(", ")),
    };
    let share = iterations.total_s / analysed_s(diagnosis);
    let part = or_blank((share < MAIN_LOOP).then(|| format!(" in {} of the run", percent(share))));
    let text = format!(
        "{}{part}, typically of {}, each from the computation {}. {slow}",
        count(iterations.count as u64),
        seconds(iterations.median_s),
        iterations.marker
    );
    hanging("Iterations: ", &text, width)
}
