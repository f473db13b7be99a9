//! Figures of two or three panels, and where their parts go.

use plotters::style::text_anchor::HPos;
use rankscope_outputs::OutputError;

use super::axis::{Axis, Scale};
use super::drawing::{Drawing, INK, Pen, Pixel, Rgb};
use super::file::PictureFile;

/// About 430 dots per inch across a page of two columns, with one row of legend.
const PIXELS: (i32, i32) = (3000, 1300);
const TOP: i32 = 140;
const BOTTOM: i32 = 1115;
const PANEL_LEFTS: [i32; 2] = [290, 1820];
const PANEL_WIDTH: i32 = 1110;
const RIGHT: i32 = PANEL_LEFTS[1] + PANEL_WIDTH;
/// What the panel below adds to the height, and its own height.
const BELOW: i32 = 700;
const BELOW_HEIGHT: i32 = 480;
const LEGEND_COLUMNS: usize = 3;
const LEGEND_ROW: i32 = 70;

const FRAME: Pen = Pen { colour: INK, width: 3, dash: None };
const GRID: Pen = Pen { colour: [0xe2; 3], width: 2, dash: None };
const GUIDE: Pen = Pen { colour: [0x80; 3], width: 3, dash: Some(14) };
/// Okabe and Ito's, which survive colour blindness.
const COLOURS: [Rgb; 6] = [
    [0x00, 0x72, 0xb2],
    [0xd5, 0x5e, 0x00],
    [0x00, 0x9e, 0x73],
    [0xcc, 0x79, 0xa7],
    [0xe6, 0x9f, 0x00],
    [0x56, 0xb4, 0xe9],
];

pub struct Figure {
    pub panels: [Panel; 2],
    /// A low one, as wide as both.
    pub below: Option<Panel>,
    pub legend: Vec<(Style, String)>,
}

pub type Series = (Style, Vec<(f64, f64)>);

/// On a logarithmic axis, every value is positive.
pub struct Panel {
    pub x: Scale,
    pub y: Scale,
    /// Later ones are drawn over earlier ones.
    pub series: Vec<Series>,
    /// Labelled vertical lines.
    pub marks: Vec<(f64, String)>,
    /// Where the series leave room for those labels.
    pub labels_on_top: bool,
}

/// The number picks a colour.
#[derive(Clone, Copy)]
pub enum Style {
    Dots,
    ColouredDots(usize),
    Solid(usize),
    Dashed(usize),
    DotsOnLine(usize),
    /// A thin grey line to compare with.
    Guide,
}

impl Figure {
    /// For a page.
    pub fn to_svg(&self) -> String {
        self.drawing().svg().unwrap_or_default()
    }

    pub fn write(&self, file: &PictureFile) -> Result<(), OutputError> {
        self.drawing().write(file)
    }

    fn drawing(&self) -> Drawing {
        // The legend's rows after the first push the panels down.
        let lowered = (self.legend.len().saturating_sub(1) / LEGEND_COLUMNS) as i32 * LEGEND_ROW;
        let height = PIXELS.1 + lowered + if self.below.is_some() { BELOW } else { 0 };
        let mut drawing = Drawing::new(PIXELS.0, height);
        for (panel, left) in self.panels.iter().zip(PANEL_LEFTS) {
            panel.draw(&mut drawing, (left, left + PANEL_WIDTH), (BOTTOM + lowered, TOP + lowered));
        }
        if let Some(panel) = &self.below {
            let bottom = BOTTOM + lowered + BELOW;
            panel.draw(&mut drawing, (PANEL_LEFTS[0], RIGHT), (bottom, bottom - BELOW_HEIGHT));
        }
        self.draw_legend(&mut drawing);
        drawing
    }

    /// Centred rows above the panels, where they can hide no data.
    fn draw_legend(&self, drawing: &mut Drawing) {
        let (sample, indent, gap) = (120, 145, 110);
        let width = |drawing: &Drawing, text: &str| indent + drawing.text_width(text) + gap;
        for (row, y) in self.legend.chunks(LEGEND_COLUMNS).zip((60..).step_by(LEGEND_ROW as usize))
        {
            let total = row.iter().map(|(_, text)| width(drawing, text)).sum::<i32>() - gap;
            let mut x = PANEL_LEFTS[0].midpoint(RIGHT) - total / 2;
            for (style, text) in row {
                let dot = if matches!(style, Style::Dots) { sample - 10 } else { sample / 2 };
                style.draw(drawing, &[(x, y), (x + sample, y)], &[(x + dot, y)]);
                drawing.text(text, (x + indent, y), HPos::Left);
                x += width(drawing, text);
            }
        }
    }
}

impl Panel {
    pub fn new(x: Scale, y: Scale, series: impl IntoIterator<Item = Series>) -> Self {
        Self { x, y, series: Vec::from_iter(series), marks: Vec::new(), labels_on_top: true }
    }

    fn draw(&self, drawing: &mut Drawing, (left, right): (i32, i32), (bottom, top): (i32, i32)) {
        let points = || self.series.iter().flat_map(|(_, points)| points);
        let x = Axis::covering(points().map(|at| at.0), self.x.spacing, (left, right));
        let y = Axis::covering(points().map(|at| at.1), self.y.spacing, (bottom, top));
        self.draw_axes(drawing, &x, &y);
        let height = if self.labels_on_top { top + 55 } else { bottom - 65 };
        for (value, label) in &self.marks {
            let at = x.pixel(*value);
            drawing.path(&[(at, bottom), (at, top)], GUIDE);
            match at > left.midpoint(right) {
                true => drawing.text(label, (at - 18, height), HPos::Right),
                false => drawing.text(label, (at + 18, height), HPos::Left),
            }
        }
        for (style, points) in &self.series {
            let pixels: Vec<_> = points.iter().map(|at| (x.pixel(at.0), y.pixel(at.1))).collect();
            style.draw(drawing, &pixels, &pixels);
        }
    }

    fn draw_axes(&self, drawing: &mut Drawing, x: &Axis, y: &Axis) {
        let ((left, right), (bottom, top)) = (x.pixels, y.pixels);
        let labelled = x.labelled((right - left) as usize / 180);
        for value in labelled.into_iter().filter(|&value| value >= 1.0) {
            let at = x.pixel(value);
            drawing.path(&[(at, bottom), (at, top)], GRID);
            drawing.path(&[(at, bottom), (at, bottom - 22)], FRAME);
            drawing.text(&(self.x.label)(value), (at, bottom + 50), HPos::Center);
        }
        let mut widest = 0;
        for value in y.labelled((bottom - top) as usize / 95) {
            let (at, label) = (y.pixel(value), (self.y.label)(value));
            drawing.path(&[(left, at), (right, at)], GRID);
            drawing.path(&[(left, at), (left + 22, at)], FRAME);
            drawing.text(&label, (left - 20, at), HPos::Right);
            widest = widest.max(drawing.text_width(&label));
        }
        for at in x.ticks().into_iter().map(|value| x.pixel(value)) {
            drawing.path(&[(at, bottom), (at, bottom - 11)], FRAME);
        }
        for at in y.ticks().into_iter().map(|value| y.pixel(value)) {
            drawing.path(&[(left, at), (left + 11, at)], FRAME);
        }
        let corners = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)];
        corners.windows(2).for_each(|side| drawing.path(side, FRAME));
        drawing.upright_text(self.y.title, (left - widest - 75, top.midpoint(bottom)));
        drawing.text(self.x.title, (left.midpoint(right), bottom + 135), HPos::Center);
    }
}

impl Style {
    fn draw(self, drawing: &mut Drawing, line: &[Pixel], dots: &[Pixel]) {
        let colour = |number: usize| COLOURS[number % COLOURS.len()];
        let pen = |number, is_dashed: bool| {
            Some(Pen { colour: colour(number), width: 7, dash: is_dashed.then_some(30) })
        };
        let (pen, dot) = match self {
            Self::Dots => (None, Some((INK, 9))),
            Self::ColouredDots(number) => (None, Some((colour(number), 12))),
            Self::Solid(number) => (pen(number, false), None),
            Self::Dashed(number) => (pen(number, true), None),
            Self::DotsOnLine(number) => {
                (pen(number, number >= COLOURS.len()), Some((colour(number), 15)))
            }
            Self::Guide => (Some(GUIDE), None),
        };
        if let Some(pen) = pen {
            drawing.path(line, pen);
        }
        if let Some((colour, radius)) = dot {
            dots.iter().for_each(|&at| drawing.dot(at, radius, colour));
        }
    }
}
