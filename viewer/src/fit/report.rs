//! The text report, for 80 columns.

use rankscope_analysis::samples::{TraceFit, Usage};
use rankscope_display::format::{bandwidth, bytes, count, printable, round_bytes, seconds};
use rankscope_models::{FileFit, Fit, Prediction};

use super::{cache_name, percent};

use crate::text::{WIDTH, hanging, paragraphs};

pub fn report(result: &TraceFit) -> String {
    let TraceFit { fit, messages } = result;
    let headline = [
        format!("One-way time of a message {}", messages.route),
        format!("{} of {} messages usable", count(messages.usable), count(messages.total)),
    ];
    join(fit, headline, true, skipped(messages))
}

pub fn report_on_files(result: &FileFit) -> String {
    let FileFit { fit, series, other_tests, other_ranks } = result;
    let headline = [
        format!("Time of {}", printable(&series.to_string())),
        format!("{} rows", count(fit.samples)),
    ];
    let ranks: Vec<_> = other_ranks.iter().map(u32::to_string).collect();
    let choices = [("  With --test NAME      ", other_tests), ("  With --at BYTES,RANKS ", &ranks)];
    let lines = choices.iter().filter(|(_, choices)| !choices.is_empty());
    let lines = lines.flat_map(|(flag, choices)| wrapped(flag, &printable(&choices.join(", "))));
    join(fit, headline, series.ranks.is_none(), titled("Also measured", lines.collect()))
}

fn join(fit: &Fit, headline: [String; 2], any_ranks: bool, footer: Vec<String>) -> String {
    let (smallest, largest) = fit.measured_bytes().into_inner();
    let [smallest, largest] = [smallest, largest].map(round_bytes);
    let [subject, used] = headline;
    let sections = [
        vec![
            format!("{subject} = latency + size / bandwidth"),
            format!("{used}, in {} sizes from {smallest} to {largest}", fit.points.len()),
        ],
        models(fit),
        fit.at.map(|at| predictions(fit, at, any_ranks)).unwrap_or_default(),
        cache_trials(fit),
        left_out(fit),
        footer,
    ];
    paragraphs(sections)
}

fn models(fit: &Fit) -> Vec<String> {
    let row = |name: &str, sizes: &str, latency: &str, bandwidth: &str, error: &str| {
        format!("{name:<13}{sizes:<16}{latency:>9}{bandwidth:>13}{error:>17}").trim_end().to_owned()
    };
    let mut lines = vec![row("Model", "Sizes", "Latency", "Bandwidth", "Hold-out error")];
    for model in &fit.models {
        let mut first_row = Some((model.name.to_string(), percent(model.holdout_error)));
        for (index, segment) in model.segments.iter().enumerate() {
            let sizes = match (index, model.segments.get(1)) {
                (0, None) => "all".to_owned(),
                (0, Some(next)) => format!("below {}", round_bytes(next.from_bytes)),
                _ => format!("from {}", round_bytes(segment.from_bytes)),
            };
            let (name, error) = first_row.take().unwrap_or_default();
            let rate = bandwidth(segment.bandwidth_bytes_per_s);
            lines.push(row(&name, &sizes, &seconds(segment.latency_s), &rate, &error));
        }
    }
    lines.push(String::new());
    lines.push(format!("Best: {}, by the median error on sizes left out of the fit.", fit.best));
    lines
}

fn predictions(
    fit: &Fit,
    Prediction { at, extrapolated }: Prediction,
    any_ranks: bool,
) -> Vec<String> {
    let mut lines = vec![format!("Predicted for {}", bytes(at.bytes))];
    for model in &fit.models {
        let mark = if model.name == fit.best { "  (best)" } else { "" };
        let line = |time_s| format!("  {:<13}{:>9}{mark}", model.name, seconds(time_s));
        lines.extend(model.predicted_s.map(line));
    }
    if extrapolated {
        lines.push(
            "  This size is outside the measured ones, so the times are extrapolated.".into(),
        );
    }
    if at.ranks.is_some() && any_ranks {
        lines.push("  These models are for one message, whatever the number of ranks.".into());
    }
    lines
}

fn cache_trials(fit: &Fit) -> Vec<String> {
    let mut lines = Vec::new();
    for trial in &fit.cache_trials {
        let won = fit.models.iter().any(|model| model.cache == Some(trial.cache));
        let mark = if won { "  (chosen)" } else { "" };
        let outcome = match trial.mean_holdout_error {
            Some(error) => format!("mean hold-out error {}{mark}", percent(error)),
            None => trial.reason.clone().unwrap_or_default(),
        };
        lines.extend(wrapped(&format!("  {:<15}", cache_name(trial.cache)), &outcome));
    }
    titled("Cache levels tried as Gunawan-Cai's split", lines)
}

fn left_out(fit: &Fit) -> Vec<String> {
    let lines = fit.left_out.iter().flat_map(|model| {
        wrapped(&format!("  {:<15}", model.name), &format!("{}; {}", model.reason, model.advice))
    });
    titled("Models left out", lines.collect())
}

fn skipped(messages: &Usage) -> Vec<String> {
    let reasons = messages.skipped.reasons(messages.route);
    let width = reasons.first().map_or(0, |&(most, _)| count(most).len());
    let lines =
        reasons.iter().flat_map(|&(n, why)| wrapped(&format!("  {:>width$}  ", count(n)), why));
    titled("Messages not used", lines.collect())
}

/// A section without lines has no title either.
fn titled(title: &str, mut lines: Vec<String>) -> Vec<String> {
    if !lines.is_empty() {
        lines.insert(0, title.to_owned());
    }
    lines
}

fn wrapped(label: &str, text: &str) -> Vec<String> {
    hanging(label, text, WIDTH)
}
