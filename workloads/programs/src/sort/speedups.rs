//! A sweep's result, as a table and as a plot.

use mpi::Rank;
use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::Column::{Number, Text};
use rankscope_text::format::{count, seconds, without_zeros};
use serde::Serialize;

use super::variant::Variant;
use crate::job::CROWDED;
use crate::output::{Report, commented_table, name_of};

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
    label: |it| it.to_string(),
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
        let numbers = ["keys", "ranks", "time_ms", "speed-up", "scaling", "efficiency"].map(Number);
        let row = |run: &Run| {
            vec![
                name_of(&run.variant),
                run.keys.to_string(),
                run.ranks.to_string(),
                format!("{:.3}", run.time_s * 1e3),
                format!("{:.*}", if run.speedup < 0.1 { 4 } else { 2 }, run.speedup),
                format!("{:.2}", run.scaling),
                format!("{:.0}%", run.efficiency * 100.0),
            ]
        };
        commented_table(
            "Median times. Speed-up is over std, and scaling over the same variant on one rank",
            &[&[Text("variant")], &numbers[..]].concat(),
            self.runs.iter().map(row),
            &Vec::from_iter(self.oversubscribed.then(|| CROWDED.to_owned())),
        )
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
        let panel = |y, value: fn(&Run) -> f64| {
            let points =
                |runs: &[Run]| runs.iter().map(|run| (run.ranks.into(), value(run))).collect();
            let lines =
                curves.iter().enumerate().map(|(at, runs)| (Style::DotsOnLine(at), points(runs)));
            let series =
                lines.chain(baselines.iter().map(|runs| (Style::Dots, points(runs)))).collect();
            Panel { x: RANKS, y, series, marks: Vec::new(), labels_on_top: true }
        };
        let mut speedups = panel(SPEEDUP, |run| run.scaling);
        let most = self.runs.iter().map(|run| f64::from(run.ranks)).fold(1.0, f64::max);
        speedups.series.insert(0, (Style::Guide, vec![(1.0, 1.0), (most, most)]));
        let name = |run: &Run| format!("{}, {} keys", name_of(&run.variant), count(run.keys));
        let mut legend: Vec<_> = curves
            .iter()
            .enumerate()
            .map(|(at, runs)| (Style::DotsOnLine(at), name(&runs[0])))
            .collect();
        legend.extend([(Style::Dots, "std".to_owned()), (Style::Guide, "Ideal".to_owned())]);
        Figure { panels: [panel(TIME, |run| run.time_s), speedups], below: None, legend }
    }
}
