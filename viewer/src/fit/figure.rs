//! Time and bandwidth against size.

use rankscope_display::format::{self, round_bytes, without_zeros};
use rankscope_display::plot::{Figure, Panel, Scale, Style};
use rankscope_models::{Fit, Model, ModelKind};

use super::{cache_name, percent};

const CURVE_STEPS: u32 = 48;

const SIZE: Scale =
    Scale { title: "Message size", base: 2.0, label: |bytes| round_bytes(bytes as u64) };
const TIME: Scale =
    Scale { title: "Time", base: 10.0, label: |time| without_zeros(format::seconds(time)) };
const BANDWIDTH: Scale = Scale {
    title: "Bandwidth (size / time)",
    base: 10.0,
    label: |rate| without_zeros(format::bandwidth(rate)),
};

/// Sizes and times.
type Curve = Vec<(f64, f64)>;

pub fn figure(fit: &Fit) -> Figure {
    // Empty messages have no place on a logarithmic axis.
    let points = fit.points.iter().filter(|point| point.bytes > 0);
    let measured: Curve = points.map(|point| (point.bytes as f64, point.time_s)).collect();
    let sizes = (measured[0].0, measured[measured.len() - 1].0);
    let mut times = Vec::new();
    for model in fit.models.iter().rev() {
        times.extend(segment_curves(model, sizes).map(|curve| (style(model.name), curve)));
    }
    times.push((Style::Dots, measured));
    let rates = |curve: &Curve| curve.iter().map(|&(bytes, time)| (bytes, bytes / time)).collect();
    let bandwidths = times.iter().map(|(style, curve)| (*style, rates(curve))).collect();

    let caches = || fit.models.iter().filter_map(|model| model.cache);
    let panel = |y, series, labels_on_top| Panel {
        x: SIZE,
        y,
        series,
        marks: caches().map(|cache| (cache.bytes as f64, cache_name(cache))).collect(),
        labels_on_top,
    };
    let mut legend = vec![(Style::Dots, "Measured median".to_owned())];
    legend.extend(fit.models.iter().map(|model| {
        let error = percent(model.holdout_error);
        (style(model.name), format!("{} (hold-out error {error})", model.name))
    }));
    Figure { panels: [panel(TIME, times, true), panel(BANDWIDTH, bandwidths, false)], legend }
}

/// The dashes survive a black-and-white printer.
fn style(kind: ModelKind) -> Style {
    match kind {
        ModelKind::Hockney => Style::Dashed(1),
        ModelKind::GunawanCai => Style::Solid(0),
    }
}

/// Segments need not join, so each is a curve of its own.
fn segment_curves(model: &Model, (smallest, largest): (f64, f64)) -> impl Iterator<Item = Curve> {
    model.segments.iter().enumerate().map(move |(index, segment)| {
        let from = smallest.max(segment.from_bytes as f64);
        let to = model.segments.get(index + 1).map_or(largest, |next| next.from_bytes as f64);
        let size = |step| from * (to / from).powf(f64::from(step) / f64::from(CURVE_STEPS));
        (0..=CURVE_STEPS).map(size).map(|bytes| (bytes, segment.time_s(bytes))).collect()
    })
}
