//! What `predict` prints and plots.

use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_display::table::Listing;
use rankscope_simulation::{Knob, Prediction};
use rankscope_text::format::{count, seconds};

use crate::scales::TIME;
use crate::text::{WIDTH, hanging, notes, paragraphs};
use crate::words::{counted, or_blank};

const FACTOR: Scale =
    Scale { title: "Factor on the machine's value", spacing: Spacing::Powers(2.0), label: times };
const PREDICTED: Scale = Scale { title: "Predicted time", spacing: Spacing::Even, ..TIME };
const SPEEDUP: Scale = Scale { title: "Speed-up", ..FACTOR };
/// Keeps a speed-up finite.
const SHORTEST_S: f64 = 1e-12;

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

/// `None` if both ends read the same.
pub(super) fn interval(interval_s: [f64; 2]) -> Option<String> {
    let [least, most] = interval_s.map(seconds);
    (least != most).then(|| format!("Interval   {least} to {most}"))
}

pub fn text(prediction: &Prediction) -> String {
    let Prediction { measured_s, predicted_s, sweeps, .. } = prediction;
    let mut lines =
        Vec::from_iter(measured_s.map(seconds).map(|time| match prediction.is_of_prediction {
            true => format!("Before     {time}, itself a prediction"),
            false => format!("Measured   {time}"),
        }));
    // It differs from the measured time on another machine, and after waits for a processor.
    let unchanged =
        prediction.unchanged_s.filter(|&time_s| measured_s.map(seconds) != Some(seconds(time_s)));
    lines.extend(
        unchanged
            .map(|time_s| format!("Unchanged  {}, predicted without the change", seconds(time_s))),
    );
    let ratio =
        unchanged.or(*measured_s).filter(|&time_s| time_s > 0.0).map(|time_s| predicted_s / time_s);
    let ratio = or_blank(ratio.map(|ratio| format!(", {ratio:.2} times that")));
    lines.push(format!("Predicted  {}{ratio}", seconds(*predicted_s)));
    lines.extend(interval(prediction.interval_s));
    let ranks = counted(prediction.ranks.into(), "rank");
    let nodes = counted(prediction.nodes as u64, "node");
    lines.push(format!("Machine    {ranks} on {nodes}"));
    lines.push(format!(
        "Messages   {}, including those inside collectives",
        count(prediction.messages)
    ));
    if !prediction.assumed.is_empty() {
        lines.extend(hanging("Assumed    ", &prediction.assumed.join("; "), WIDTH));
    }

    let factors = sweeps.iter().take(1).flat_map(|sweep| sweep.factors.iter().enumerate());
    let mut listing = Listing::of(factors).text("Factor", |(_, &factor)| times(factor));
    for sweep in sweeps {
        listing = listing.number(name(sweep.of), |(at, _)| seconds(sweep.predicted_s[at]));
    }
    paragraphs([lines, listing.sheet().lines(WIDTH), notes(&prediction.notes, WIDTH)])
}

pub fn figure(prediction: &Prediction) -> Figure {
    let sweeps = || (0..).map(Style::DotsOnLine).zip(&prediction.sweeps);
    let panel = |scale, value: &dyn Fn(f64) -> f64| {
        let series = sweeps().map(|(style, sweep)| {
            let values = sweep.predicted_s.iter().map(|time_s| value(time_s.max(SHORTEST_S)));
            (style, sweep.factors.iter().copied().zip(values).collect())
        });
        Panel::new(FACTOR, scale, series)
    };
    let speedup = |time_s| prediction.predicted_s.max(SHORTEST_S) / time_s;
    let legend = sweeps().map(|(style, sweep)| (style, name(sweep.of).to_owned())).collect();
    let panels = [panel(PREDICTED, &|time_s| time_s), panel(SPEEDUP, &speedup)];
    Figure { panels, below: None, legend }
}
