//! What `predict` prints for more ranks.

use itertools::Itertools;
use rankscope_display::table::Listing;
use rankscope_simulation::extrapolation::Extrapolation;
use rankscope_text::format::{count, printable, seconds};

use super::prediction::interval;
use crate::text::{WIDTH, hanging, notes, paragraphs};
use crate::words::{brief_name, counted, percent};

/// Of the predicted time, for a row.
const LEAST_SHARE: f64 = 0.005;

pub fn text(extrapolation: &Extrapolation) -> String {
    let &Extrapolation { ranks, predicted_s, ref runs, ref parts, .. } = extrapolation;
    let measured = runs
        .iter()
        .map(|run| format!("{} on {}", seconds(run.measured_s), count(run.ranks.into())))
        .join(", ");
    let mut lines = hanging("Measured   ", &measured, WIDTH);
    lines.push(format!("Predicted  {} on {}", seconds(predicted_s), counted(ranks.into(), "rank")));
    lines.extend(interval(extrapolation.interval_s));
    let name = |function: &str| printable(&brief_name(function));
    if let Some(first) = parts.first() {
        let from = counted(extrapolation.dominates_from_ranks.into(), "rank");
        lines.extend(hanging(
            "Dominant   ",
            &format!("{}, from {from} on", name(&first.function)),
            WIDTH,
        ));
    }
    let listing =
        Listing::of(parts.iter().filter(|part| part.predicted_s > LEAST_SHARE * predicted_s))
            .text("Function", |part| name(&part.function))
            .text("Grows as", |part| &part.law)
            .number("Largest run", |part| seconds(part.measured_s.last().copied().unwrap_or(0.0)))
            .number("Predicted", |part| seconds(part.predicted_s))
            .number("Share", |part| percent(part.predicted_s / predicted_s));
    paragraphs([lines, listing.sheet().lines(WIDTH), notes(&extrapolation.notes, WIDTH)])
}
