//! A sweep's result, as a table and as a plot.

use mpi::Rank;
use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::Column::{Number, Text};
use rankscope_text::format::{count, seconds, without_zeros};
use serde::Serialize;

use super::variant::Variant;

use crate::output::{Field, Report, commented_table, crowding_note, name_of};

const RANKS: Scale =
    Scale { title: "Ranks", spacing: Spacing::Powers(2.0), label: |ranks| ranks.to_string() };
const TIME: Scale = Scale {
    title: "Time",
    spacing: Spacing::Powers(10.0),
    label: |time| without_zeros(seconds(time)),
};
const SPEEDUP: Scale = Scale {
    title: "Speed-up over one rank",
    spacing: Spacing::Powers(2.0),
    label: |factor| factor.to_string(),
};

#[derive(Serialize)]
pub struct Speedups {
    pub oversubscribed: bool,
    pub runs: Vec<Run>,
}

#[derive(Serialize)]
pub struct Run {
    pub variant: Variant,
    pub keys: u64,
    pub ranks: Rank,
    pub time_s: f64,
    /// Over `std`.
    pub speedup: f64,
    /// Over the same variant on one rank.
    pub scaling: f64,
    pub efficiency: f64,
}

impl Report for Speedups {
    fn text(&self) -> String {
        let fields: [Field<Run>; _] = [
            (Text("variant"), |run| name_of(&run.variant)),
            (Number("keys"), |run| run.keys.to_string()),
            (Number("ranks"), |run| run.ranks.to_string()),
            (Number("time_ms"), |run| format!("{:.3}", run.time_s * 1e3)),
            (Number("speed-up"), |run| {
                format!("{:.*}", if run.speedup < 0.1 { 4 } else { 2 }, run.speedup)
            }),
            (Number("scaling"), |run| format!("{:.2}", run.scaling)),
            (Number("efficiency"), |run| format!("{:.0}%", run.efficiency * 100.0)),
        ];
        let title =
            "Median times. Speed-up is over std, and scaling over the same variant on one rank";
        commented_table(title, &fields, &self.runs) + crowding_note(self.oversubscribed)
    }

    fn records(&self) -> impl Iterator<Item = impl Serialize> {
        self.runs.iter()
    }
}

impl Speedups {
    pub fn figure(&self) -> Figure {
        let curves = self.runs.chunk_by(|a, b| (a.variant, a.keys) == (b.variant, b.keys));
        let (baselines, curves): (Vec<_>, Vec<_>) =
            curves.partition(|runs| runs[0].variant == Variant::Std);
        let curves = || (0..).map(Style::DotsOnLine).zip(&curves);
        let panel = |y, value: fn(&Run) -> f64| {
            let points =
                |runs: &[Run]| runs.iter().map(|run| (run.ranks.into(), value(run))).collect();
            let lines = curves().map(|(style, runs)| (style, points(runs)));
            let series =
                lines.chain(baselines.iter().map(|runs| (Style::Dots, points(runs)))).collect();
            Panel { x: RANKS, y, series, marks: Vec::new(), labels_on_top: true }
        };
        let mut speedups = panel(SPEEDUP, |run| run.scaling);
        let most = self.runs.iter().map(|run| f64::from(run.ranks)).fold(1.0, f64::max);
        speedups.series.insert(0, (Style::Guide, vec![(1.0, 1.0), (most, most)]));
        let name = |run: &Run| format!("{}, {} keys", name_of(&run.variant), count(run.keys));
        let mut legend = Vec::from_iter(curves().map(|(style, runs)| (style, name(&runs[0]))));
        legend.extend([(Style::Dots, "std".to_owned()), (Style::Guide, "Ideal".to_owned())]);
        Figure { panels: [panel(TIME, |run| run.time_s), speedups], below: None, legend }
    }
}
