//! Shapes at given pixels, on white.

use plotters::prelude::{DrawingBackend, RGBColor};
use rankscope_outputs::OutputError;

use super::PictureFile;
use super::canvas::{Canvas, Drawn, Pen, Pixel};
use super::file::Drawable;

pub type Rgb = [u8; 3];

pub enum Shape {
    /// Between two corners.
    Box([Pixel; 2]),
    /// With its width.
    Line([Pixel; 2], u32),
    /// With its radius.
    Dot(Pixel, i32),
    /// By the middle of its left edge, with its size.
    Letter(char, Pixel, u32),
}

pub struct Drawing {
    pub pixels: (u32, u32),
    /// Later ones are drawn over earlier ones.
    pub shapes: Vec<(Shape, Rgb)>,
}

impl Drawing {
    pub fn write(&self, file: &PictureFile) -> Result<(), OutputError> {
        self.write_to(file)
    }
}

impl Drawable for Drawing {
    fn pixels(&self) -> (u32, u32) {
        self.pixels
    }

    fn draw<B: DrawingBackend>(&self, canvas: Canvas<B>) -> Drawn<B> {
        canvas.clear()?;
        for (shape, [red, green, blue]) in &self.shapes {
            let colour = RGBColor(*red, *green, *blue);
            match *shape {
                Shape::Box(corners) => canvas.fill(corners, colour),
                Shape::Line(ends, width) => {
                    canvas.line(ends.to_vec(), Pen { colour, width, dash: None })
                }
                Shape::Dot(centre, radius) => canvas.dot(centre, radius, colour),
                Shape::Letter(letter, centre, size) => canvas.letter(letter, centre, size, colour),
            }?;
        }
        canvas.finish()
    }
}
