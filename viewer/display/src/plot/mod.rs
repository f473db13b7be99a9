//! Pictures as SVG or PNG. A figure of two or three panels is laid out as a drawing, which is a
//! list of shapes, and a drawing is written to a file.

mod axis;
mod drawing;
mod figure;
mod file;

pub use axis::{Scale, Spacing};
pub use drawing::{Drawing, INK, Pixel, Rgb};
pub use figure::{Figure, Panel, Series, Style};
pub use file::PictureFile;
