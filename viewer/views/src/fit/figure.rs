//! The data, the models and the residuals.

use itertools::Itertools;
use rankscope_display::plot::{Figure, Panel, Scale, Series, Spacing, Style};
use rankscope_models::{CacheLevel, Fit, Model, ModelKind, Point, SizeClass};
use rankscope_text::format::{self, count, round_bytes, without_zeros};

use crate::scales::{RANKS, TIME};
use crate::words::percent;

const CURVE_STEPS: u32 = 32;
/// As many as have colours of their own.
const MOST_CURVES: usize = 6;
const SIZES_OVER_RANKS: usize = 5;

const SIZE: Scale = Scale {
    title: "Message size",
    spacing: Spacing::Powers(2.0),
    label: |bytes| round_bytes(bytes.round() as u64),
};
const BANDWIDTH: Scale = Scale {
    title: "Bandwidth (size / time)",
    spacing: Spacing::Powers(10.0),
    label: |rate| without_zeros(format::bandwidth(rate)),
};
const RESIDUAL: Scale = Scale {
    title: "Data vs model",
    spacing: Spacing::Even,
    label: |share| match share {
        0.0 => "0".to_owned(),
        1.0.. => "≥100%".to_owned(),
        _ => format!("{:+.0}%", share * 100.0),
    },
};

type Curve = Vec<(f64, f64)>;

pub fn figure(fit: &Fit) -> Figure {
    if fit.rank_counts().len() > 1 { over_ranks(fit) } else { of_all_models(fit) }
}

pub fn cache_name(cache: CacheLevel) -> String {
    format!("L{} ({})", cache.level, round_bytes(cache.bytes))
}

/// No size was measured but zero.
pub fn is_barrier(fit: &Fit) -> bool {
    *fit.measured_bytes().end() == 0
}

pub fn by_size(fit: &Fit) -> Vec<&[Point]> {
    fit.points.chunk_by(|a, b| SizeClass::of(a.bytes) == SizeClass::of(b.bytes)).collect()
}

fn over_sizes(points: &[&Point], value: impl Fn(&Point) -> f64) -> Curve {
    points.iter().map(|point| (point.bytes as f64, value(point))).collect()
}

fn of_all_models(fit: &Fit) -> Figure {
    // Empty messages have no place on a logarithmic axis.
    let points = fit.points.iter().filter(|point| point.bytes > 0).collect_vec();
    let style = |model: &Model, of_best: fn(usize) -> Style| {
        if model.name == fit.best { of_best(colour(model)) } else { Style::Dashed(colour(model)) }
    };
    let (mut times, mut residuals) = (Vec::new(), Vec::new());
    // The best is drawn last, and so on top.
    for model in fit.models.iter().sorted_by_key(|model| model.name == fit.best) {
        times.extend(segments(model, &points, style(model, Style::Solid)));
        let curve = over_sizes(&points, |point| residual(model, point));
        residuals.push((style(model, Style::DotsOnLine), curve));
    }
    times.push((Style::Dots, over_sizes(&points, |point| point.time_s)));
    let rates = |curve: &Curve| curve.iter().map(|&(bytes, time)| (bytes, bytes / time)).collect();
    let rates =
        Panel::new(SIZE, BANDWIDTH, times.iter().map(|(style, curve)| (*style, rates(curve))));

    let caches = fit.models.iter().filter_map(|model| model.cache);
    let marks = caches.map(|cache| (cache.bytes as f64, cache_name(cache))).collect_vec();
    let times = Panel { marks: marks.clone(), ..Panel::new(SIZE, TIME, times) };
    let rates = Panel { marks, labels_on_top: false, ..rates };
    let mut legend = vec![(Style::Dots, "Measured".to_owned())];
    legend.extend(fit.models.iter().map(|model| (style(model, Style::Solid), with_error(model))));
    Figure { panels: [times, rates], below: Some(Panel::new(SIZE, RESIDUAL, residuals)), legend }
}

/// The best model alone, with a colour for each number of ranks.
fn over_ranks(fit: &Fit) -> Figure {
    let (model, counts) = (fit.best_model(), fit.rank_counts());
    let target = fit.ranks.unwrap_or(counts[0]);
    let (fewest, most) = (counts[0].min(target), counts[counts.len() - 1].max(target));
    let ranks = |point: &Point| f64::from(point.ranks.unwrap_or(1));
    let sizes = spread(&by_size(fit), SIZES_OVER_RANKS);
    let mut by_ranks = Panel::new(RANKS, TIME, []);
    for points in &sizes {
        let predicted = |ranks: f64| (ranks, model.predict(points[0].bytes, Some(ranks as u32)));
        let law = steps(fewest.into(), most.into()).map(f64::round).map(predicted).collect();
        let measured = points.iter().map(|point| (ranks(point), point.time_s)).collect();
        by_ranks.series.extend([(Style::Guide, law), (Style::Dots, measured)]);
    }
    let law = (Style::Guide, with_error(model));
    if is_barrier(fit) {
        let residuals = fit.points.iter().map(|point| (ranks(point), residual(model, point)));
        let residuals = Panel::new(RANKS, RESIDUAL, [(Style::Dots, residuals.collect())]);
        return Figure { panels: [by_ranks, residuals], below: None, legend: vec![law] };
    }

    let (mut times, mut residuals, mut legend) = (Vec::new(), Vec::new(), Vec::new());
    for (colour, ranks) in spread(&counts, MOST_CURVES).into_iter().enumerate() {
        let points =
            fit.points.iter().filter(|point| point.ranks == Some(ranks) && point.bytes > 0);
        let (points, style) = (points.collect_vec(), Style::DotsOnLine(colour));
        times.extend(segments(model, &points, Style::Solid(colour)));
        times.push((Style::ColouredDots(colour), over_sizes(&points, |point| point.time_s)));
        residuals.push((style, over_sizes(&points, |point| residual(model, point))));
        legend.push((style, format!("{} ranks", count(ranks.into()))));
    }
    let names = sizes.iter().map(|points| round_bytes(points[0].bytes)).join(", ");
    legend.extend([law, (Style::Dots, names)]);
    let below = Some(Panel::new(SIZE, RESIDUAL, residuals));
    Figure { panels: [Panel::new(SIZE, TIME, times), by_ranks], below, legend }
}

/// At most `most`, from the first to the last.
fn spread<T: Copy>(all: &[T], most: usize) -> Vec<T> {
    let count = all.len().min(most);
    (0..count).map(|at| all[at * (all.len() - 1) / (count - 1).max(1)]).collect()
}

fn with_error(model: &Model) -> String {
    format!("{} (error {})", model.name, percent(model.holdout_error))
}

/// At most 100%, so that one outlier does not flatten the rest.
fn residual(model: &Model, point: &Point) -> f64 {
    (point.time_s / model.predict(point.bytes, point.ranks) - 1.0).min(1.0)
}

fn colour(model: &Model) -> usize {
    match model.name {
        ModelKind::Piecewise => 0,
        ModelKind::Hockney | ModelKind::XuHwang => 1,
        ModelKind::GunawanCai => 2,
    }
}

fn steps(from: f64, to: f64) -> impl Iterator<Item = f64> {
    (0..=CURVE_STEPS)
        .map(move |step| from * (to / from).powf(f64::from(step) / f64::from(CURVE_STEPS)))
}

/// Over the sizes of `points`, which are for one number of ranks. Segments need not join, so each
/// is a curve of its own.
fn segments(model: &Model, points: &[&Point], style: Style) -> impl Iterator<Item = Series> {
    model.segments.iter().enumerate().filter_map(move |(index, segment)| {
        let (first, last) = (points.first()?, points.last()?);
        let next_bytes = model.segments.get(index + 1).map_or(u64::MAX, |next| next.from_bytes);
        let (from, to) = (first.bytes.max(segment.from_bytes), last.bytes.min(next_bytes));
        let point = |bytes| match segment.scaling.zip(first.ranks) {
            Some((law, ranks)) => (bytes, law.time_s(bytes, ranks.into())),
            None => (bytes, segment.time_s(bytes)),
        };
        (from <= to).then(|| (style, steps(from as f64, to as f64).map(point).collect()))
    })
}
