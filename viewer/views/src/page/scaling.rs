//! The table and the plots that compare several runs.

use itertools::{Itertools, chain};
use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::{Listing, Sheet};
use rankscope_text::format::{count, seconds};
use rankscope_waits::scaling::{ScalingRow, Work};

use super::html::{self, Table};
use crate::scales::{RANKS, TIME};
use crate::text::Detail;
use crate::words::{counted, loss_columns, or_blank, percent};

const SPEEDUP: Scale = Scale {
    title: "Speed-up",
    spacing: Spacing::Powers(2.0),
    label: |speedup| ((speedup * 1e3).round() / 1e3).to_string(),
};
const EFFICIENCY: Scale = Scale {
    title: "Efficiency",
    spacing: Spacing::Even,
    label: |share| format!("{:.0}%", share * 100.0),
};

const MIXED: &str = "These are runs of different programs, so the ratios may mean nothing.";
const PREDICTED: &str =
    "Predicted runs were not measured: their times come from a model of a machine.";
const OVERSUBSCRIBED: &str = "Oversubscribed runs had too few processors for their threads, so they do \
                              not show how the program scales.";
const STRONG: &str =
    "Strong scaling: all runs are taken to do the same work. With --weak, each rank does.";
const WEAK: &str = "Weak scaling: the work is taken to grow with the ranks.";
const TERMS: &str = "Parallel efficiency is processors × load balance × serialisation × transfer. Computation is \
                     the first run's computing time over this one's, for the same work. It and Of ideal \
                     are ratios, which pass 100% where the work itself goes faster.";

type Quantity = fn(&ScalingRow) -> Option<f64>;

/// Those that are drawn: their product is the global efficiency.
const FACTORS: [(&str, Quantity); 5] = [
    ("Processors", |row| Some(row.efficiency?.processors)),
    ("Load balance", |row| Some(row.efficiency?.load_balance)),
    ("Serialisation", |row| Some(row.efficiency?.serialisation)),
    ("Transfer", |row| Some(row.efficiency?.transfer)),
    ("Computation", |row| row.computation_scaling),
];

type Test = fn(&ScalingRow) -> bool;

/// The kinds of run that the plots tell apart.
const ORIGINS: [(&str, Style, Test); 3] = [
    ("Measured", Style::Dots, |row| !row.predicted && !row.oversubscribed),
    ("Oversubscribed", Style::ColouredDots(4), |row| !row.predicted && row.oversubscribed),
    ("Predicted", Style::ColouredDots(5), |row| row.predicted),
];

pub struct ScalingPart {
    pub table: Table,
    pub svg: Option<String>,
    /// The functions that do not scale.
    pub code: Option<Table>,
}

impl ScalingPart {
    pub fn new(rows: &[ScalingRow], work: Work) -> Self {
        let has_threads = rows.iter().any(|row| row.threads != row.ranks);
        let svg = figure(rows, has_threads).map(|figure| figure.to_svg());
        Self {
            table: html::table(&sheet(rows, has_threads, work)),
            svg,
            code: code(rows).as_ref().map(html::table),
        }
    }
}

fn sheet(rows: &[ScalingRow], has_threads: bool, work: Work) -> Sheet {
    let mut listing = Listing::of(rows)
        .text("Trace", |row| marks(row) + &row.trace)
        .number("Ranks", |row| count(row.ranks as u64))
        .number("Threads", |row| or_blank(has_threads.then(|| count(row.threads as u64))))
        .number("Time", |row| seconds(row.duration_s))
        .number("Speed-up", |row| or_blank(row.speedup.map(|speedup| format!("{speedup:.2}"))))
        .number("Of ideal", |row| or_blank(row.scaling_efficiency.map(percent)))
        .number("Parallel", |row| or_blank(row.efficiency.map(|all| percent(all.parallel))));
    for (name, factor) in FACTORS {
        listing = listing.number(name, |row| or_blank(factor(row).map(percent)));
    }
    let mixed = rows.iter().any(|row| row.program != rows[0].program).then_some(MIXED);
    let kind = if matches!(work, Work::Fixed) { STRONG } else { WEAK };
    let predicted = rows.iter().any(|row| row.predicted).then_some(PREDICTED);
    let oversubscribed = rows.iter().any(|row| row.oversubscribed).then_some(OVERSUBSCRIBED);
    listing
        .remarks(chain!(mixed, predicted, oversubscribed, [kind, TERMS]).map(str::to_owned))
        .sheet()
}

/// Of the largest run that has any.
fn code(rows: &[ScalingRow]) -> Option<Sheet> {
    let first = rows.iter().find(|row| row.complete)?;
    let last = rows.iter().rfind(|row| !row.code.is_empty())?;
    let [first_run, last_run] = [first, last]
        .map(|row| format!("{} ({})", html::name(&row.trace), counted(row.ranks as u64, "rank")));
    let remark = format!(
        "Each function's own time on a mean rank, before in {first_run} and after in {last_run}. \
         The loss is against ideal scaling. What chance explains is left out."
    );
    let listing = loss_columns(Detail::Page.listing(&last.code, "function"), ["Before", "After"]);
    Some(listing.remarks([remark]).sheet())
}

fn marks(row: &ScalingRow) -> String {
    let marks = [
        ("partial", !row.complete),
        ("predicted", row.predicted),
        ("oversubscribed", row.oversubscribed),
    ];
    marks.iter().filter(|(_, applies)| *applies).map(|(mark, _)| format!("({mark}) ")).collect()
}

fn figure(rows: &[ScalingRow], has_threads: bool) -> Option<Figure> {
    let rows = rows.iter().filter(|row| row.speedup.is_some()).collect_vec();
    let (fewest, most) = (rows.first()?.threads as f64, rows.last()?.threads as f64);
    let x = if has_threads { Scale { title: "Threads", ..RANKS } } else { RANKS };
    let points = |value: Quantity| {
        rows.iter().filter_map(|row| Some((row.threads as f64, value(row)?))).collect_vec()
    };
    let origins = ORIGINS.iter().filter(|(.., has)| rows.iter().any(|row| has(row))).collect_vec();
    let runs = |value: Quantity| {
        let dots = origins.iter().map(|&&(_, style, has)| {
            let own = rows.iter().filter(|row| has(row));
            (style, own.filter_map(|row| Some((row.threads as f64, value(row)?))).collect())
        });
        chain!([(Style::Guide, points(value))], dots).collect_vec()
    };
    let ideal = (Style::Dashed(5), vec![(fewest, 1.0), (most, most / fewest)]);
    let mut legend =
        origins.iter().map(|&&(name, style, _)| (style, name.to_owned())).collect_vec();
    legend.push((ideal.0, "Ideal".to_owned()));
    let mut factors = Vec::new();
    for (style, (name, factor)) in (0..).map(Style::DotsOnLine).zip(FACTORS) {
        legend.push((style, name.to_owned()));
        factors.push((style, points(factor)));
    }
    let times = Panel::new(x, TIME, runs(|row| Some(row.duration_s)));
    let speedups = Panel::new(x, SPEEDUP, chain!([ideal], runs(|row| row.speedup)));
    let below = Some(Panel::new(x, EFFICIENCY, factors));
    (fewest < most).then_some(Figure { panels: [times, speedups], below, legend })
}
