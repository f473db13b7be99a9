//! What `predict` prints and plots.

use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::{Column, Sheet};
use rankscope_simulation::{Knob, Prediction, Sweep};
use rankscope_text::format::seconds;

use crate::text::{WIDTH, hanging, paragraphs};
use crate::words::counted;

fn name(knob: Knob) -> &'static str {
    match knob {
        Knob::Latency => "Latency",
        Knob::Bandwidth => "Bandwidth",
        Knob::CpuSpeed => "CPU speed",
    }
}

fn times(factor: f64) -> String {
    if factor < 1.0 { format!("×1/{}", (1.0 / factor).round()) } else { format!("×{factor}") }
}

pub fn text(it: &Prediction) -> String {
    let mut lines = Vec::from_iter(
        it.measured_s.map(|measured_s| format!("Measured   {}", seconds(measured_s))),
    );
    let ratio = it
        .measured_s
        .filter(|&it| it > 0.0)
        .map(|measured_s| format!(", {:.2} times that", it.predicted_s / measured_s));
    lines.push(format!("Predicted  {}{}", seconds(it.predicted_s), ratio.unwrap_or_default()));
    lines.push(format!(
        "Machine    {} on {}; {}",
        counted(it.ranks.into(), "rank"),
        counted(it.nodes as u64, "node"),
        counted(it.messages, "message")
    ));
    let columns = [Column::Text("Factor")]
        .into_iter()
        .chain(it.sweeps.iter().map(|it| Column::Number(name(it.of))))
        .collect();
    let row = |(at, &factor): (usize, _)| {
        [times(factor)]
            .into_iter()
            .chain(it.sweeps.iter().map(|it| seconds(it.predicted_s[at])))
            .collect()
    };
    let rows =
        it.sweeps.iter().take(1).flat_map(|it| it.factors.iter().enumerate()).map(row).collect();
    paragraphs([
        lines,
        Sheet { columns, rows }.lines(WIDTH),
        it.notes.iter().flat_map(|note| hanging("Note: ", note, WIDTH)).collect(),
    ])
}

pub fn figure(it: &Prediction) -> Figure {
    let panel = |title, spacing, label, value: &dyn Fn(f64) -> f64| {
        let series = |(colour, sweep): (usize, &Sweep)| {
            (
                Style::DotsOnLine(colour),
                sweep
                    .factors
                    .iter()
                    .zip(&sweep.predicted_s)
                    .map(|(&x, &y)| (x, value(y.max(1e-12))))
                    .collect(),
            )
        };
        Panel {
            x: Scale {
                title: "Factor on the machine's value",
                spacing: Spacing::Powers(2.0),
                label: times,
            },
            y: Scale { title, spacing, label },
            series: it.sweeps.iter().enumerate().map(series).collect(),
            marks: Vec::new(),
            labels_on_top: true,
        }
    };
    let short: fn(f64) -> String = |it| rankscope_text::format::without_zeros(seconds(it));
    Figure {
        panels: [
            panel("Predicted time", Spacing::Even, short, &|it| it),
            panel("Speed-up", Spacing::Powers(2.0), times, &|time_s| {
                it.predicted_s.max(1e-12) / time_s
            }),
        ],
        below: None,
        legend: it
            .sweeps
            .iter()
            .enumerate()
            .map(|(colour, it)| (Style::DotsOnLine(colour), name(it.of).to_owned()))
            .collect(),
    }
}
