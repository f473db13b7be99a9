//! The table and the plots that compare several runs.

use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::Column::{Number, Text};
use rankscope_display::table::Sheet;
use rankscope_text::format::{count, seconds};
use rankscope_waits::scaling::{ScalingRow, Work};

use super::table::Table;
use crate::scales::{RANKS, TIME};
use crate::words::percent;

const SPEEDUP: Scale = Scale {
    title: "Speed-up",
    spacing: Spacing::Powers(2.0),
    label: |it| ((it * 1e3).round() / 1e3).to_string(),
};
const EFFICIENCY: Scale = Scale {
    title: "Efficiency",
    spacing: Spacing::Even,
    label: |it| format!("{:.0}%", it * 100.0),
};

type Quantity = fn(&ScalingRow) -> Option<f64>;

/// Those that are drawn: their product is the global efficiency.
const FACTORS: [(&str, Quantity); 4] = [
    ("Load balance", |row| Some(row.efficiency?.load_balance)),
    ("Serialisation", |row| Some(row.efficiency?.serialisation)),
    ("Transfer", |row| Some(row.efficiency?.transfer)),
    ("Computation", |row| row.computation_scaling),
];

pub struct ScalingPart {
    pub table: Table,
    pub svg: Option<String>,
}

impl ScalingPart {
    pub fn new(rows: &[ScalingRow], work: Work) -> Self {
        let has_threads = rows.iter().any(|row| row.threads != row.ranks);
        let cells = |row: &ScalingRow| {
            let mut cells = vec![
                if row.complete { row.trace.clone() } else { format!("(partial) {}", row.trace) },
                count(row.ranks as u64),
                if has_threads { count(row.threads as u64) } else { String::new() },
                seconds(row.duration_s),
                row.speedup.map(|it| format!("{it:.2}")).unwrap_or_default(),
                percent(row.scaling_efficiency),
                percent(row.efficiency.map(|it| it.parallel)),
            ];
            cells.extend(FACTORS.map(|(_, factor)| percent(factor(row))));
            cells
        };
        let numbers = ["Ranks", "Threads", "Time", "Speed-up", "Of ideal", "Parallel"].into_iter();
        let columns =
            [Text("Trace")].into_iter().chain(numbers.chain(FACTORS.map(|it| it.0)).map(Number));
        let remark = match work {
            Work::Fixed => {
                "Strong scaling: all runs are taken to do the same work. With --weak, each rank does."
            }
            Work::GrowsWithRanks => "Weak scaling: the work is taken to grow with the ranks.",
        };
        let mut remarks = vec![
            remark.to_owned(),
            "Parallel efficiency is load balance × serialisation × transfer. Computation is the first \
             run's computing time over this one's, for the same work."
                .to_owned(),
        ];
        if rows.iter().any(|row| row.program != rows[0].program) {
            remarks.insert(
                0,
                "These are runs of different programs, so the ratios may mean nothing.".to_owned(),
            );
        }
        let sheet = Sheet { columns: columns.collect(), rows: rows.iter().map(cells).collect() };
        Self {
            table: Table::new(&sheet, remarks),
            svg: figure(rows, has_threads).map(|it| it.to_svg()),
        }
    }
}

fn figure(rows: &[ScalingRow], has_threads: bool) -> Option<Figure> {
    let rows: Vec<_> = rows.iter().filter(|row| row.speedup.is_some()).collect();
    let (fewest, most) = (rows.first()?.threads as f64, rows.last()?.threads as f64);
    let x = if has_threads { Scale { title: "Threads", ..RANKS } } else { RANKS };
    let points = |value: Quantity| {
        Vec::from_iter(rows.iter().filter_map(|row| Some((row.threads as f64, value(row)?))))
    };
    let panel = |y, series| Panel { x, y, series, marks: Vec::new(), labels_on_top: true };
    let measured = |value| [(Style::Guide, points(value)), (Style::Dots, points(value))];
    let ideal = (Style::Dashed(5), vec![(fewest, 1.0), (most, most / fewest)]);
    let factors = || (0..).map(Style::DotsOnLine).zip(FACTORS);
    let mut legend = vec![(Style::Dots, "Measured".to_owned()), (ideal.0, "Ideal".to_owned())];
    legend.extend(factors().map(|(style, (name, _))| (style, name.to_owned())));
    (fewest < most).then(|| Figure {
        panels: [
            panel(TIME, measured(|row| Some(row.duration_s)).into()),
            panel(SPEEDUP, [ideal].into_iter().chain(measured(|row| row.speedup)).collect()),
        ],
        below: Some(panel(
            EFFICIENCY,
            factors().map(|(style, (_, factor))| (style, points(factor))).collect(),
        )),
        legend,
    })
}
