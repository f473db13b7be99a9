//! The tables of a fit.

use rankscope_display::table::{Listing, Sheet};
use rankscope_models::from_trace::SlowPair;
use rankscope_models::{Fit, Growth, Interval, Model, Segment, Term};
use rankscope_text::format::{bandwidth, bytes, count, fine_seconds, round_bytes, seconds};

use crate::words::{or_blank, percent};

/// A wider interval is too lopsided for a plus-minus sign.
const WIDEST_SHARE: f64 = 0.6;

/// The words for an estimate, and for its interval.
type Estimate = (String, String);

fn estimate(value: f64, [low, high]: Interval, format: impl Fn(f64) -> String) -> Estimate {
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
    (format(value), interval)
}

/// A row for each wanted segment of each model, with its place among them.
fn by_segment(fit: &Fit, wanted: fn(&&Segment) -> bool) -> Listing<(&Model, usize, &Segment)> {
    let rows = fit.models.iter().flat_map(|model| {
        let segments = model.segments.iter().filter(wanted).enumerate();
        segments.map(move |(place, segment)| (model, place, segment))
    });
    Listing::of(rows)
        .text("Model", |(model, place, _)| or_blank((place == 0).then_some(model.name)))
        .number("From", |(model, _, segment)| {
            or_blank((model.segments.len() > 1).then(|| round_bytes(segment.from_bytes)))
        })
}

pub fn parameters(fit: &Fit) -> Sheet {
    let latency = |part: &Segment| estimate(part.latency_s, part.latency_interval_s, seconds);
    let rate = |part: &Segment| match part.bandwidth_interval_bytes_per_s {
        bounds if part.shows_bandwidth() => estimate(part.bandwidth_bytes_per_s, bounds, bandwidth),
        [low, _] if low.is_finite() => ("unseen".to_owned(), format!("≥ {}", bandwidth(low))),
        _ => Estimate::default(),
    };
    by_segment(fit, |_| true)
        .number("Latency", |(.., segment)| latency(segment).0)
        .number("95%", |(.., segment)| latency(segment).1)
        .number("Bandwidth", |(.., segment)| rate(segment).0)
        .number("95%", |(.., segment)| rate(segment).1)
        .sheet()
}

pub fn scaling(fit: &Fit) -> Sheet {
    let latency = |part: &Segment| part.scaling.map(|law| formula(law.latency_s));
    let per_byte = |part: &Segment| {
        part.scaling.filter(|_| part.shows_bandwidth()).map(|law| formula(law.seconds_per_byte))
    };
    by_segment(fit, |segment| segment.scaling.is_some())
        .text("Latency on p ranks", |(.., segment)| or_blank(latency(segment)))
        .text("Time per byte", |(.., segment)| or_blank(per_byte(segment)))
        .sheet()
}

fn formula(Term { base, factor, growth, from_ranks, .. }: Term) -> String {
    let name = match growth {
        Growth::Constant => return fine_seconds(base),
        Growth::LogP => "log₂p",
        Growth::SqrtP => "√p",
        Growth::P => "p",
        Growth::PLogP => "p·log₂p",
    };
    let growth = match (growth, from_ranks) {
        (_, None) => name.to_owned(),
        (Growth::LogP, Some(from)) => format!("log₂(p/{from})"),
        (_, Some(from)) => format!("({name}−{})", (growth.of(from.into()) * 100.0).round() / 100.0),
    };
    let base = or_blank((base > 0.0).then(|| fine_seconds(base) + " + "));
    format!("{base}{}·{growth}", fine_seconds(factor))
}

pub fn errors(fit: &Fit) -> Sheet {
    let half =
        |model: &Model| match model.half_bandwidth_bytes.zip(model.half_bandwidth_interval_bytes) {
            Some((size, bounds)) if bounds[1].is_finite() => {
                estimate(size, bounds, |size| bytes(size.round() as u64))
            }
            _ => Estimate::default(),
        };
    Listing::of(&fit.models)
        .text("Model", |model| model.name)
        .number("Hold-out error", |model| percent(model.holdout_error))
        .number("Mean", |model| percent(model.mean_holdout_error))
        .number("On ranks", |model| or_blank(model.ranks_holdout_error.map(percent)))
        .number("Half rate at", |model| half(model).0)
        .number("95%", |model| half(model).1)
        .sheet()
}

pub fn predictions(fit: &Fit) -> Sheet {
    let predicted =
        |model: &Model| Some((model.name, model.predicted_s?, model.predicted_interval_s?));
    Listing::of(fit.models.iter().filter_map(predicted))
        .text("Model", |(name, ..)| name)
        .number("Time", |(_, time_s, _)| seconds(time_s))
        .number("95%", |(_, time_s, bounds)| estimate(time_s, bounds, seconds).1)
        .text("", |(name, ..)| if name == fit.best { "best" } else { "" })
        .sheet()
}

pub fn slow_pairs(pairs: &[SlowPair]) -> Sheet {
    let has_traces = pairs.iter().any(|pair| pair.trace > 0);
    let hosts = |[a, b]: &[String; 2]| if a == b { a.clone() } else { format!("{a} and {b}") };
    Listing::of(pairs)
        .number("Trace", |pair| or_blank(has_traces.then_some(pair.trace + 1)))
        .text("Ranks", |pair| format!("{} and {}", pair.ranks[0], pair.ranks[1]))
        .text("On", |pair| hosts(&pair.hosts))
        .number("Messages", |pair| count(pair.messages))
        .number("Slower", |pair| format!("{:.1} times", pair.slowdown))
        .sheet()
}
