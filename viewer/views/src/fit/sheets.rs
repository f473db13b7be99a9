//! The tables of a fit.

use rankscope_display::table::Column::{Number, Text};
use rankscope_display::table::{Column, Sheet};
use rankscope_models::from_trace::SlowPair;
use rankscope_models::{Fit, Growth, Interval, Segment, Term};
use rankscope_text::format::{bandwidth, bytes, count, fine_seconds, round_bytes, seconds};

use super::percent;

/// A wider interval is too lopsided for a plus-minus sign.
const WIDEST_SHARE: f64 = 0.6;

/// An estimate, and its interval.
fn estimate(value: f64, [low, high]: Interval, format: impl Fn(f64) -> String) -> [String; 2] {
    let share = (value - low).max(high - value) / value;
    let interval = match share {
        ..0.0995 => format!("±{:.1}%", share * 100.0),
        ..WIDEST_SHARE => format!("±{:.0}%", share * 100.0),
        _ if low <= 0.0 => format!("≤ {}", format(high)),
        _ => {
            let (low, high) = (format(low), format(high));
            let unit = high.find(' ').map_or("", |at| &high[at..]);
            format!("{}–{high}", low.strip_suffix(unit).unwrap_or(&low))
        }
    };
    [format(value), interval]
}

/// A row for each segment of each model.
fn by_segment(
    fit: &Fit,
    columns: &[Column],
    cells: impl Fn(&Segment) -> Option<Vec<String>>,
) -> Sheet {
    let mut rows = Vec::new();
    for model in &fit.models {
        let mut name = Some(model.name.to_string());
        for segment in &model.segments {
            let from = if model.segments.len() > 1 {
                round_bytes(segment.from_bytes)
            } else {
                String::new()
            };
            rows.extend(
                cells(segment)
                    .map(|cells| [vec![name.take().unwrap_or_default(), from], cells].concat()),
            );
        }
    }
    Sheet { columns: [&[Text("Model"), Number("From")], columns].concat(), rows }
}

pub fn parameters(fit: &Fit) -> Sheet {
    by_segment(fit, &[Number("Latency"), Number("95%"), Number("Bandwidth"), Number("95%")], |it| {
        let rate = match it.bandwidth_interval_bytes_per_s {
            interval if it.shows_bandwidth() => {
                estimate(it.bandwidth_bytes_per_s, interval, bandwidth)
            }
            [low, _] if low.is_finite() => ["unseen".to_owned(), format!("≥ {}", bandwidth(low))],
            _ => Default::default(),
        };
        Some([estimate(it.latency_s, it.latency_interval_s, seconds), rate].concat())
    })
}

pub fn scaling(fit: &Fit) -> Sheet {
    by_segment(fit, &[Text("Latency on p ranks"), Text("Time per byte")], |it| {
        let law = it.scaling?;
        Some(vec![
            formula(law.latency_s),
            if it.shows_bandwidth() { formula(law.seconds_per_byte) } else { String::new() },
        ])
    })
}

fn formula(term: Term) -> String {
    let growth = match (term.growth, term.from_ranks) {
        (Growth::Constant, _) => return fine_seconds(term.base),
        (Growth::LogP, None) => "log₂p".to_owned(),
        (Growth::SqrtP, None) => "√p".to_owned(),
        (Growth::P, None) => "p".to_owned(),
        (Growth::PLogP, None) => "p·log₂p".to_owned(),
        (Growth::LogP, Some(from)) => format!("log₂(p/{from})"),
        (growth, Some(from)) => {
            let name = match growth {
                Growth::SqrtP => "√p",
                Growth::P => "p",
                _ => "p·log₂p",
            };
            format!("({name}−{})", (growth.of(from.into()) * 100.0).round() / 100.0)
        }
    };
    let base =
        if term.base > 0.0 { format!("{} + ", fine_seconds(term.base)) } else { String::new() };
    format!("{base}{}·{growth}", fine_seconds(term.factor))
}

pub fn errors(fit: &Fit) -> Sheet {
    let columns = vec![
        Text("Model"),
        Number("Hold-out error"),
        Number("Mean"),
        Number("On ranks"),
        Number("Half rate at"),
        Number("95%"),
    ];
    let rows = fit.models.iter().map(|model| {
        let half = model.half_bandwidth_bytes.zip(model.half_bandwidth_interval_bytes);
        let half = half.filter(|(_, interval)| interval[1].is_finite());
        let half =
            half.map(|(size, interval)| estimate(size, interval, |it| bytes(it.round() as u64)));
        let errors = [
            percent(model.holdout_error),
            percent(model.mean_holdout_error),
            model.ranks_holdout_error.map(percent).unwrap_or_default(),
        ];
        [&[model.name.to_string()][..], &errors, &half.unwrap_or_default()].concat()
    });
    Sheet { columns, rows: rows.collect() }
}

pub fn predictions(fit: &Fit) -> Sheet {
    let rows = fit.models.iter().filter_map(|model| {
        let time = estimate(model.predicted_s?, model.predicted_interval_s?, seconds);
        let mark = if model.name == fit.best { "best" } else { "" };
        Some([&[model.name.to_string()][..], &time, &[mark.to_owned()]].concat())
    });
    Sheet {
        columns: vec![Text("Model"), Number("Time"), Number("95%"), Text("")],
        rows: rows.collect(),
    }
}

pub fn slow_pairs(pairs: &[SlowPair]) -> Sheet {
    let has_traces = pairs.iter().any(|pair| pair.trace > 0);
    let rows =
        pairs.iter().map(|SlowPair { trace, ranks: [a, b], hosts, messages, slowdown, .. }| {
            vec![
                if has_traces { (trace + 1).to_string() } else { String::new() },
                format!("{a} and {b}"),
                if hosts[0] == hosts[1] { hosts[0].clone() } else { hosts.join(" and ") },
                count(*messages),
                format!("{slowdown:.1} times"),
            ]
        });
    let columns =
        vec![Number("Trace"), Text("Ranks"), Text("On"), Number("Messages"), Number("Slower")];
    Sheet { columns, rows: rows.collect() }
}
