//! A diagnosis as the text that `analyze` prints.

use rankscope_display::table::Column::{Number, Text};
use rankscope_text::format::{count, seconds};
use rankscope_waits::{Diagnosis, Finding, Iterations};

use crate::text::{self, Detail, Section, WIDTH, hanging, paragraphs, section};
use crate::words::{counted, percent};

const BAR_WIDTH: usize = 30;
const HEALTHY: f64 = 0.7;
const OUTLIERS: usize = 3;
const PATH_RANKS: usize = 4;

/// Lines of at most 80 columns. The findings come last, where a terminal leaves them on screen.
pub fn text(diagnosis: &Diagnosis, all: bool) -> String {
    let mut findings = vec![verdict(diagnosis).to_owned()];
    for (number, it) in (1..).zip(&diagnosis.findings) {
        findings.extend([String::new()].into_iter().chain(finding(number, it, WIDTH)));
    }
    let parts = [run(diagnosis), efficiency(diagnosis)].into_iter().chain(tables(diagnosis, all));
    paragraphs(parts.chain([iterations(diagnosis, WIDTH), notes(diagnosis, WIDTH), findings]))
}

pub(crate) fn verdict(diagnosis: &Diagnosis) -> &'static str {
    match diagnosis.efficiency {
        _ if !diagnosis.findings.is_empty() => "Findings",
        Some(efficiency) if efficiency.parallel >= HEALTHY => {
            "No findings: no one cause takes enough of the run to be worth a change."
        }
        _ => "No findings, though much time is lost: see the critical path and the waits.",
    }
}

pub(crate) fn finding(number: usize, finding: &Finding, width: usize) -> Vec<String> {
    let mut lines = hanging(&format!("{number}. "), &finding.text, width);
    lines.extend(finding.evidence.facts.iter().flat_map(|fact| hanging("   - ", fact, width)));
    lines
}

fn run(it: &Diagnosis) -> Vec<String> {
    let (duration, ideal) = (seconds(it.duration_s), seconds(it.ideal_duration_s));
    let ranks = counted(it.per_rank.len() as u64, "rank");
    let mut lines = hanging(
        "Run       ",
        &format!("{duration} on {ranks}; {ideal} on an ideal network"),
        WIDTH,
    );
    lines.extend(
        it.selection.iter().flat_map(|it| hanging("Selected  ", &text::selection(it), WIDTH)),
    );
    lines.push(format!(
        "Start-up  {} before MPI_Init returned, and {} of shutdown",
        seconds(it.startup_s),
        seconds(it.shutdown_s)
    ));
    lines
}

pub(crate) fn efficiency(diagnosis: &Diagnosis) -> Vec<String> {
    let Some(efficiency) = diagnosis.efficiency else { return Vec::new() };
    let row = |(name, depth, value): (&str, usize, f64)| {
        let name = format!("{}{name}", "  ".repeat(depth + 1));
        format!(
            "{name:20}{:>6}  {:·<BAR_WIDTH$}",
            percent(Some(value)),
            "■".repeat((value * BAR_WIDTH as f64).round() as usize)
        )
    };
    ["Efficiency".to_owned()].into_iter().chain(efficiency.rows().map(row)).collect()
}

pub(crate) fn tables(diagnosis: &Diagnosis, all: bool) -> [Vec<String>; 3] {
    let [kinds, waits] = waits(diagnosis, Detail::of(all)).map(|table| table.lines());
    [kinds, waits, critical_path(diagnosis, all, WIDTH)]
}

/// By kind, and the longest.
pub(crate) fn waits(diagnosis: &Diagnosis, detail: Detail) -> [Section; 2] {
    let all_s = diagnosis.duration_s * diagnosis.per_rank.len() as f64;
    let kinds = section(
        &[Text("Waiting"), Number("Count"), Number("Time"), Number("Per rank")],
        &diagnosis.wait_kinds,
        detail,
        "kind",
        |row| {
            vec![
                row.kind.name().to_owned(),
                count(row.count),
                seconds(row.time_s),
                percent(Some(row.time_s / all_s)),
            ]
        },
    );
    let columns = [
        Number("Rank"),
        Text("Wait"),
        Text("At"),
        Number("Time"),
        Number("Cause"),
        Text("Late before"),
    ];
    let waits = section(&columns, &diagnosis.waits, detail, "wait", |row| {
        vec![
            row.rank.to_string(),
            row.kind.name().trim_start_matches("wait at ").to_owned(),
            row.site.clone().unwrap_or_else(|| row.function.to_string()),
            seconds(row.time_s),
            format!("rank {}", row.cause_rank),
            row.cause_site.clone().unwrap_or_default(),
        ]
    });
    [kinds, waits]
}

pub(crate) fn critical_path(diagnosis: &Diagnosis, all: bool, width: usize) -> Vec<String> {
    let ranks = diagnosis.critical_path.iter().take(if all { usize::MAX } else { PATH_RANKS });
    let mut shares: Vec<_> = ranks
        .map(|row| {
            format!("{} on rank {}", percent(Some(row.time_s / diagnosis.duration_s)), row.rank)
        })
        .collect();
    shares.extend((shares.len() < diagnosis.critical_path.len()).then(|| "…".to_owned()));
    let mut path = if shares.is_empty() {
        Vec::new()
    } else {
        hanging("Critical path: ", &shares.join(", "), width)
    };
    for row in diagnosis
        .critical_path_code
        .iter()
        .filter(|row| all || row.time_s >= 0.05 * diagnosis.duration_s)
    {
        path.extend(hanging(&format!("{:>9}  ", seconds(row.time_s)), &row.code, width));
    }
    path
}

pub(crate) fn iterations(diagnosis: &Diagnosis, width: usize) -> Vec<String> {
    let Some(Iterations { count: number, median_s, marker, outlier_count, outliers, .. }) =
        &diagnosis.iterations
    else {
        return Vec::new();
    };
    let worst = outliers.iter().take(OUTLIERS);
    let worst: Vec<_> = worst
        .map(|it| {
            format!(
                "number {} ({}, from {})",
                it.index,
                seconds(it.duration_s),
                seconds(it.start_s)
            )
        })
        .collect();
    let slow = match outlier_count {
        0 => "None stands out.".to_owned(),
        1..=OUTLIERS => format!("Slow: {}.", worst.join(", ")),
        _ => {
            format!("{} are slow, most of all {}.", count(*outlier_count as u64), worst.join(", "))
        }
    };
    let text = format!(
        "{}, typically of {}, each from the computation {marker}. {slow}",
        count(*number as u64),
        seconds(*median_s)
    );
    hanging("Iterations: ", &text, width)
}

pub(crate) fn notes(diagnosis: &Diagnosis, width: usize) -> Vec<String> {
    diagnosis.notes.iter().flat_map(|note| hanging("Note: ", note, width)).collect()
}
