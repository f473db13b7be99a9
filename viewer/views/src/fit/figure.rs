//! The data, the models and the residuals.

use rankscope_display::plot::{Figure, Panel, Scale, Spacing, Style};
use rankscope_models::{Fit, Model, ModelKind, Point, SizeClass};
use rankscope_text::format::{self, count, round_bytes, without_zeros};

use super::{cache_name, percent};
use crate::scales::{RANKS, TIME};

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
type Series = Vec<(Style, Curve)>;

pub fn figure(fit: &Fit) -> Figure {
    if fit.rank_counts().len() > 1 { over_ranks(fit) } else { of_all_models(fit) }
}

fn panel(x: Scale, y: Scale, series: Series) -> Panel {
    Panel { x, y, series, marks: Vec::new(), labels_on_top: true }
}

fn of_all_models(fit: &Fit) -> Figure {
    // Empty messages have no place on a logarithmic axis.
    let points: Vec<_> = fit.points.iter().filter(|point| point.bytes > 0).collect();
    // The best is drawn last, and so on top.
    let mut models = Vec::from_iter(&fit.models);
    models.sort_by_key(|model| model.name == fit.best);
    let style = |model: &Model| match (colour(model.name), model.name == fit.best) {
        (colour, true) => Style::Solid(colour),
        (colour, false) => Style::Dashed(colour),
    };
    let mut times = Series::new();
    for model in &models {
        times.extend(segment_curves(model, &points).map(|curve| (style(model), curve)));
    }
    times.push((Style::Dots, points.iter().map(|it| (it.bytes as f64, it.time_s)).collect()));
    let rates = |curve: &Curve| curve.iter().map(|&(bytes, time)| (bytes, bytes / time)).collect();
    let bandwidths = times.iter().map(|(style, curve)| (*style, rates(curve))).collect();
    let residuals = models.iter().map(|model| {
        let colour = colour(model.name);
        let style =
            if model.name == fit.best { Style::DotsOnLine(colour) } else { Style::Dashed(colour) };
        (style, points.iter().map(|it| (it.bytes as f64, residual(model, it))).collect())
    });

    let caches = fit.models.iter().filter_map(|model| model.cache);
    let marks: Vec<_> = caches.map(|cache| (cache.bytes as f64, cache_name(cache))).collect();
    let mut legend = vec![(Style::Dots, "Measured".to_owned())];
    legend.extend(fit.models.iter().map(|model| (style(model), with_error(model))));
    Figure {
        panels: [
            Panel { marks: marks.clone(), ..panel(SIZE, TIME, times) },
            Panel { marks, labels_on_top: false, ..panel(SIZE, BANDWIDTH, bandwidths) },
        ],
        below: Some(panel(SIZE, RESIDUAL, residuals.collect())),
        legend,
    }
}

/// The best model alone, with a colour for each number of ranks.
fn over_ranks(fit: &Fit) -> Figure {
    let (model, counts) = (fit.best_model(), fit.rank_counts());
    let shown = spread(&counts, MOST_CURVES);
    let is_barrier = *fit.measured_bytes().end() == 0;
    let (mut by_size, mut by_ranks, mut residuals, mut legend) =
        (Series::new(), Series::new(), Series::new(), Vec::new());
    for (colour, &ranks) in shown.iter().enumerate().filter(|_| !is_barrier) {
        let points: Vec<_> =
            fit.points.iter().filter(|it| it.ranks == Some(ranks) && it.bytes > 0).collect();
        by_size.extend(segment_curves(model, &points).map(|curve| (Style::Solid(colour), curve)));
        by_size.push((
            Style::ColouredDots(colour),
            points.iter().map(|it| (it.bytes as f64, it.time_s)).collect(),
        ));
        residuals.push((
            Style::DotsOnLine(colour),
            points.iter().map(|it| (it.bytes as f64, residual(model, it))).collect(),
        ));
        legend.push((Style::DotsOnLine(colour), format!("{} ranks", count(ranks.into()))));
    }
    let sizes = Vec::from_iter(
        fit.points.chunk_by(|a, b| SizeClass::of(a.bytes) == SizeClass::of(b.bytes)),
    );
    let target = fit.ranks.unwrap_or(counts[0]);
    let (fewest, most) = (counts[0].min(target), counts[counts.len() - 1].max(target));
    let on_ranks = |point: &Point| f64::from(point.ranks.unwrap_or(1));
    let sizes = spread(&sizes, SIZES_OVER_RANKS);
    for points in &sizes {
        let steps = steps(fewest.into(), most.into()).map(f64::round);
        by_ranks.push((
            Style::Guide,
            steps.map(|p| (p, model.predict(points[0].bytes, Some(p as u32)))).collect(),
        ));
        by_ranks.push((Style::Dots, points.iter().map(|it| (on_ranks(it), it.time_s)).collect()));
    }
    let names: Vec<_> = sizes.iter().map(|points| round_bytes(points[0].bytes)).collect();
    legend.push((Style::Guide, with_error(model)));
    if is_barrier {
        let residuals = fit.points.iter().map(|it| (on_ranks(it), residual(model, it))).collect();
        let panels =
            [panel(RANKS, TIME, by_ranks), panel(RANKS, RESIDUAL, vec![(Style::Dots, residuals)])];
        return Figure { panels, below: None, legend };
    }
    legend.push((Style::Dots, names.join(", ")));
    Figure {
        panels: [panel(SIZE, TIME, by_size), panel(RANKS, TIME, by_ranks)],
        below: Some(panel(SIZE, RESIDUAL, residuals)),
        legend,
    }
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

fn colour(kind: ModelKind) -> usize {
    match kind {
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
fn segment_curves<'a>(model: &'a Model, points: &'a [&Point]) -> impl Iterator<Item = Curve> + 'a {
    model.segments.iter().enumerate().filter_map(move |(index, segment)| {
        let (first, last) = (points.first()?, points.last()?);
        let from = first.bytes.max(segment.from_bytes);
        let to = model
            .segments
            .get(index + 1)
            .map_or(last.bytes, |next| next.from_bytes.min(last.bytes));
        let time_s = |bytes| match segment.scaling.zip(first.ranks) {
            Some((law, ranks)) => law.time_s(bytes, ranks.into()),
            None => segment.time_s(bytes),
        };
        (from <= to)
            .then(|| steps(from as f64, to as f64).map(|bytes| (bytes, time_s(bytes))).collect())
    })
}
