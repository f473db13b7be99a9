//! Lays a figure out on a canvas.

use plotters::prelude::{DrawingBackend, RGBColor};
use plotters::style::text_anchor::HPos;

use super::axis::Axis;
use super::canvas::{Canvas, Drawn, INK, Pen, Pixel};
use super::{Figure, Panel, Style};

/// About 430 dots per inch across a page of two columns, with one row of legend.
const PIXELS: (u32, u32) = (3000, 1300);
const TOP: i32 = 140;
const BOTTOM: i32 = 1115;
const PANEL_LEFTS: [i32; 2] = [290, 1820];
const PANEL_WIDTH: i32 = 1110;
/// What the panel below adds to the height, and its own height.
const BELOW: i32 = 700;
const BELOW_HEIGHT: i32 = 480;
const LEGEND_COLUMNS: usize = 3;
const LEGEND_ROW: i32 = 70;

const FRAME: Pen = Pen { colour: INK, width: 3, dash: None };
const GRID: Pen = Pen { colour: RGBColor(0xe2, 0xe2, 0xe2), width: 2, dash: None };
const GUIDE: Pen = Pen { colour: RGBColor(0x80, 0x80, 0x80), width: 3, dash: Some(14) };
/// Okabe and Ito's, which survive colour blindness.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
];

/// The height of the legend's rows after the first.
fn extra_height(figure: &Figure) -> i32 {
    (figure.legend.len().saturating_sub(1) / LEGEND_COLUMNS) as i32 * LEGEND_ROW
}

pub fn pixels(figure: &Figure) -> (u32, u32) {
    (
        PIXELS.0,
        PIXELS.1 + (extra_height(figure) + figure.below.as_ref().map_or(0, |_| BELOW)) as u32,
    )
}

pub fn draw<B: DrawingBackend>(canvas: Canvas<B>, figure: &Figure) -> Drawn<B> {
    canvas.clear()?;
    let lower = extra_height(figure);
    let upper = PANEL_LEFTS.map(|left| ((left, left + PANEL_WIDTH), (BOTTOM + lower, TOP + lower)));
    let bottom = BOTTOM + lower + BELOW;
    let wide = ((PANEL_LEFTS[0], PANEL_LEFTS[1] + PANEL_WIDTH), (bottom, bottom - BELOW_HEIGHT));
    for (content, (across, up)) in
        figure.panels.iter().zip(upper).chain(figure.below.iter().zip([wide]))
    {
        let all = || content.series.iter().flat_map(|(_, points)| points);
        let x = Axis::covering(all().map(|at| at.0), content.x.spacing, across);
        let y = Axis::covering(all().map(|at| at.1), content.y.spacing, up);
        axes(&canvas, &x, &y, content)?;
        marks(&canvas, &x, &y, content)?;
        for (style, points) in &content.series {
            let pixels: Vec<_> = points.iter().map(|at| (x.pixel(at.0), y.pixel(at.1))).collect();
            series(&canvas, *style, &pixels, &pixels)?;
        }
    }
    legend(&canvas, &figure.legend)?;
    canvas.finish()
}

fn series<B: DrawingBackend>(
    canvas: &Canvas<B>,
    style: Style,
    line: &[Pixel],
    dots: &[Pixel],
) -> Drawn<B> {
    let pen = |number: usize, dash| Pen { colour: COLOURS[number % COLOURS.len()], width: 7, dash };
    let (pen, dot) = match style {
        Style::Dots => (None, Some((INK, 9))),
        Style::ColouredDots(number) => (None, Some((pen(number, None).colour, 12))),
        Style::Solid(number) => (Some(pen(number, None)), None),
        Style::Dashed(number) => (Some(pen(number, Some(30))), None),
        Style::DotsOnLine(number) => {
            let pen = pen(number, (number >= COLOURS.len()).then_some(30));
            (Some(pen), Some((pen.colour, 15)))
        }
        Style::Guide => (Some(GUIDE), None),
    };
    pen.map_or(Ok(()), |pen| canvas.line(line.to_vec(), pen))?;
    let Some((colour, radius)) = dot else { return Ok(()) };
    dots.iter().try_for_each(|&at| canvas.dot(at, radius, colour))
}

fn marks<B: DrawingBackend>(canvas: &Canvas<B>, x: &Axis, y: &Axis, panel: &Panel) -> Drawn<B> {
    let (bottom, top) = y.pixels;
    let height = if panel.labels_on_top { top + 55 } else { bottom - 65 };
    panel.marks.iter().try_for_each(|(value, label)| {
        let at = x.pixel(*value);
        canvas.line(vec![(at, bottom), (at, top)], GUIDE)?;
        match at > x.pixels.0.midpoint(x.pixels.1) {
            true => canvas.text(label, (at - 18, height), HPos::Right),
            false => canvas.text(label, (at + 18, height), HPos::Left),
        }
    })
}

fn axes<B: DrawingBackend>(canvas: &Canvas<B>, x: &Axis, y: &Axis, panel: &Panel) -> Drawn<B> {
    let ((left, right), (bottom, top)) = (x.pixels, y.pixels);
    for value in x.labelled((right - left) as usize / 180).into_iter().filter(|&value| value >= 1.0)
    {
        let at = x.pixel(value);
        canvas.line(vec![(at, bottom), (at, top)], GRID)?;
        canvas.line(vec![(at, bottom), (at, bottom - 22)], FRAME)?;
        canvas.text(&(panel.x.label)(value), (at, bottom + 50), HPos::Center)?;
    }
    let mut widest = 0;
    for value in y.labelled((bottom - top) as usize / 95) {
        let (at, label) = (y.pixel(value), (panel.y.label)(value));
        canvas.line(vec![(left, at), (right, at)], GRID)?;
        canvas.line(vec![(left, at), (left + 22, at)], FRAME)?;
        canvas.text(&label, (left - 20, at), HPos::Right)?;
        widest = widest.max(canvas.text_width(&label));
    }
    for at in x.ticks().into_iter().map(|value| x.pixel(value)) {
        canvas.line(vec![(at, bottom), (at, bottom - 11)], FRAME)?;
    }
    for at in y.ticks().into_iter().map(|value| y.pixel(value)) {
        canvas.line(vec![(left, at), (left + 11, at)], FRAME)?;
    }
    let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
    corners.windows(2).try_for_each(|side| canvas.line(side.to_vec(), FRAME))?;
    canvas.upright_text(panel.y.title, (left - widest - 75, top.midpoint(bottom)))?;
    canvas.text(panel.x.title, (left.midpoint(right), bottom + 135), HPos::Center)
}

/// Centred rows above the panels, where they can hide no data.
fn legend<B: DrawingBackend>(canvas: &Canvas<B>, entries: &[(Style, String)]) -> Drawn<B> {
    let (sample, indent, gap) = (120, 145, 110);
    let width = |text: &str| indent + canvas.text_width(text) + gap;
    for (row, y) in entries.chunks(LEGEND_COLUMNS).zip((60..).step_by(LEGEND_ROW as usize)) {
        let total = row.iter().map(|(_, text)| width(text)).sum::<i32>() - gap;
        let mut x = PANEL_LEFTS[0].midpoint(PANEL_LEFTS[1] + PANEL_WIDTH) - total / 2;
        for (style, text) in row {
            let dot = if matches!(style, Style::Dots) { sample - 10 } else { sample / 2 };
            series(canvas, *style, &[(x, y), (x + sample, y)], &[(x + dot, y)])?;
            canvas.text(text, (x + indent, y), HPos::Left)?;
            x += width(text);
        }
    }
    Ok(())
}
