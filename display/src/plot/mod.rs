//! Pictures as SVG or PNG: figures of two panels on logarithmic axes, and plain drawings.

mod axis;
mod canvas;
mod draw;
mod drawing;
mod file;

pub use drawing::{Drawing, Rgb, Shape};
pub use file::{PlotError, check_name};

pub struct Figure {
    pub panels: [Panel; 2],
    pub legend: Vec<(Style, String)>,
}

/// It has at least one point, and every value is positive.
pub struct Panel {
    pub x: Scale,
    pub y: Scale,
    /// Later ones are drawn over earlier ones.
    pub series: Vec<(Style, Vec<(f64, f64)>)>,
    /// Labelled vertical lines.
    pub marks: Vec<(f64, String)>,
    /// Where the series leave room for those labels.
    pub labels_on_top: bool,
}

#[derive(Clone, Copy)]
pub struct Scale {
    pub title: &'static str,
    pub base: f64,
    pub label: fn(f64) -> String,
}

/// The number picks a colour.
#[derive(Clone, Copy)]
pub enum Style {
    Dots,
    Solid(usize),
    Dashed(usize),
    DotsOnLine(usize),
    /// A thin grey line to compare with.
    Guide,
}
