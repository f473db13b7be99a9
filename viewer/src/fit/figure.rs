//! Time and bandwidth against size, side by side on logarithmic axes.

use plotters::prelude::{DrawingBackend, RGBColor};
use plotters::style::text_anchor::HPos;
use rankscope_models::{Fit, Model, ModelKind};

use super::axis::Axis;
use super::canvas::{Canvas, Drawn, INK, Pen};
use super::{cache_name, percent, round_bytes, without_zeros};
use crate::format;

/// About 430 dots per inch across a page of two columns.
pub const PIXELS: (u32, u32) = (3000, 1300);
const TOP: i32 = 140;
const BOTTOM: i32 = 1115;
const PANEL_WIDTH: i32 = 1110;
const CURVE_STEPS: u32 = 48;

const FRAME: Pen = Pen { colour: INK, width: 3, dash: None };
const GRID: Pen = Pen { colour: RGBColor(0xe2, 0xe2, 0xe2), width: 2, dash: None };
const SPLIT: Pen = Pen { colour: RGBColor(0x80, 0x80, 0x80), width: 3, dash: Some(14) };

struct Quantity {
    title: &'static str,
    left: i32,
    of_size_and_time: fn(f64, f64) -> f64,
    label: fn(f64) -> String,
    /// A height that the curves leave free at the cache's size.
    cache_label_y: i32,
}

const TIME: Quantity = Quantity {
    title: "One-way time",
    left: 290,
    of_size_and_time: |_, time_s| time_s,
    label: format::seconds,
    cache_label_y: TOP + 55,
};
const BANDWIDTH: Quantity = Quantity {
    title: "Bandwidth (size / time)",
    left: 1820,
    of_size_and_time: |bytes, time_s| bytes / time_s,
    label: format::bandwidth,
    cache_label_y: BOTTOM - 65,
};

/// Sizes and values.
type Curve = Vec<(f64, f64)>;

pub fn draw<B: DrawingBackend>(canvas: Canvas<B>, fit: &Fit) -> Drawn<B> {
    canvas.clear()?;
    panel(&canvas, fit, &TIME)?;
    panel(&canvas, fit, &BANDWIDTH)?;
    legend(&canvas, fit)?;
    canvas.finish()
}

/// The colours survive colour blindness, and the dashes a black-and-white printer.
fn pen(kind: ModelKind) -> Pen {
    match kind {
        ModelKind::Hockney => Pen { colour: RGBColor(0xd5, 0x5e, 0x00), width: 7, dash: Some(30) },
        ModelKind::GunawanCai => Pen { colour: RGBColor(0x00, 0x72, 0xb2), width: 7, dash: None },
    }
}

fn panel<B: DrawingBackend>(canvas: &Canvas<B>, fit: &Fit, quantity: &Quantity) -> Drawn<B> {
    let value = |(bytes, time_s)| (bytes, (quantity.of_size_and_time)(bytes, time_s));
    // Empty messages have no place on a logarithmic axis.
    let points = fit.points.iter().filter(|point| point.bytes > 0);
    let measured: Curve = points.map(|point| value((point.bytes as f64, point.time_s))).collect();
    let sizes = (measured[0].0, measured[measured.len() - 1].0);
    let mut curves: Vec<(Pen, Curve)> = Vec::new();
    for model in fit.models.iter().rev() {
        let pieces = segment_curves(model, sizes);
        curves
            .extend(pieces.map(|piece| (pen(model.name), piece.into_iter().map(value).collect())));
    }

    let all = || measured.iter().chain(curves.iter().flat_map(|(_, curve)| curve));
    let x = Axis::covering(all().map(|at| at.0), 2.0, (quantity.left, quantity.left + PANEL_WIDTH));
    let y = Axis::covering(all().map(|at| at.1), 10.0, (BOTTOM, TOP));
    axes(canvas, &x, &y, quantity)?;
    for cache in fit.models.iter().filter_map(|model| model.cache) {
        let at = x.pixel(cache.bytes as f64);
        canvas.line(vec![(at, BOTTOM), (at, TOP)], SPLIT)?;
        let room_on_left = at > x.pixels.0.midpoint(x.pixels.1);
        let (beside, align) =
            if room_on_left { (at - 18, HPos::Right) } else { (at + 18, HPos::Left) };
        canvas.text(&cache_name(cache), (beside, quantity.cache_label_y), align)?;
    }
    let pixel = |&(bytes, value): &(f64, f64)| (x.pixel(bytes), y.pixel(value));
    for (pen, curve) in &curves {
        canvas.line(curve.iter().map(pixel).collect(), *pen)?;
    }
    measured.iter().try_for_each(|at| canvas.dot(pixel(at)))
}

/// Sizes and times. Segments need not join, so each is a curve of its own.
fn segment_curves(model: &Model, (smallest, largest): (f64, f64)) -> impl Iterator<Item = Curve> {
    model.segments.iter().enumerate().map(move |(index, segment)| {
        let from = smallest.max(segment.from_bytes as f64);
        let to = model.segments.get(index + 1).map_or(largest, |next| next.from_bytes as f64);
        let size = |step| from * (to / from).powf(f64::from(step) / f64::from(CURVE_STEPS));
        (0..=CURVE_STEPS).map(size).map(|bytes| (bytes, segment.time_s(bytes))).collect()
    })
}

fn axes<B: DrawingBackend>(
    canvas: &Canvas<B>,
    x: &Axis,
    y: &Axis,
    quantity: &Quantity,
) -> Drawn<B> {
    let (left, right) = x.pixels;
    for bytes in x.labelled(5).into_iter().filter(|&bytes| bytes >= 1.0) {
        let at = x.pixel(bytes);
        canvas.line(vec![(at, BOTTOM), (at, TOP)], GRID)?;
        canvas.line(vec![(at, BOTTOM), (at, BOTTOM - 22)], FRAME)?;
        canvas.text(&round_bytes(bytes as u64), (at, BOTTOM + 50), HPos::Center)?;
    }
    for value in y.labelled(9) {
        let at = y.pixel(value);
        canvas.line(vec![(left, at), (right, at)], GRID)?;
        canvas.line(vec![(left, at), (left + 22, at)], FRAME)?;
        canvas.text(&without_zeros((quantity.label)(value)), (left - 20, at), HPos::Right)?;
    }
    for at in x.ticks().map(|bytes| x.pixel(bytes)) {
        canvas.line(vec![(at, BOTTOM), (at, BOTTOM - 11)], FRAME)?;
    }
    for at in y.ticks().map(|value| y.pixel(value)) {
        canvas.line(vec![(left, at), (left + 11, at)], FRAME)?;
    }
    let corners = [(left, TOP), (right, TOP), (right, BOTTOM), (left, BOTTOM), (left, TOP)];
    corners.windows(2).try_for_each(|side| canvas.line(side.to_vec(), FRAME))?;
    let labels = y.labelled(9).into_iter().map(|value| without_zeros((quantity.label)(value)));
    let widest = labels.map(|label| canvas.text_width(&label)).max().unwrap_or(0);
    canvas.upright_text(quantity.title, (left - widest - 75, TOP.midpoint(BOTTOM)))?;
    canvas.text("Message size", (left.midpoint(right), BOTTOM + 135), HPos::Center)
}

/// One centred row above the panels, where it can hide no data.
fn legend<B: DrawingBackend>(canvas: &Canvas<B>, fit: &Fit) -> Drawn<B> {
    let (y, sample, indent, gap) = (60, 120, 145, 110);
    let entry = |model: &Model| {
        let error = percent(model.holdout_error);
        (Some(pen(model.name)), format!("{} (hold-out error {error})", model.name))
    };
    let mut entries = vec![(None, "Measured median".to_owned())];
    entries.extend(fit.models.iter().map(entry));
    let width = |text: &str| indent + canvas.text_width(text) + gap;
    let total = entries.iter().map(|(_, text)| width(text)).sum::<i32>() - gap;
    let mut x = TIME.left.midpoint(BANDWIDTH.left + PANEL_WIDTH) - total / 2;
    for (pen, text) in &entries {
        match pen {
            Some(pen) => canvas.line(vec![(x, y), (x + sample, y)], *pen)?,
            None => canvas.dot((x + sample - 10, y))?,
        }
        canvas.text(text, (x + indent, y), HPos::Left)?;
        x += width(text);
    }
    Ok(())
}
