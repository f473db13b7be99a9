//! Pictures as SVG or PNG: figures of two or three panels, and plain drawings.

mod axis;
mod canvas;
mod draw;
mod drawing;
mod file;

pub use drawing::{Drawing, Rgb, Shape};
pub use file::PictureFile;

pub struct Figure {
    pub panels: [Panel; 2],
    /// A low one, as wide as both.
    pub below: Option<Panel>,
    pub legend: Vec<(Style, String)>,
}

/// On a logarithmic axis, every value is positive.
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
    pub spacing: Spacing,
    pub label: fn(f64) -> String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spacing {
    /// Logarithmic, with this base.
    Powers(f64),
    Even,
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
