//! Shapes at given pixels, on white.

use std::io;
use std::sync::Once;

use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontTransform::Rotate270, register_font};
use rankscope_outputs::{OutputError, marks};

use super::file::PictureFile;

pub type Rgb = [u8; 3];
pub type Pixel = (i32, i32);

pub const INK: Rgb = [0x20; 3];
/// An SVG file only names its font, so the name carries a fallback.
const FONT: &str = "DejaVu Sans, sans-serif";
const MONO_FONT: &str = "DejaVu Sans Mono, monospace";
const FONT_SIZE: u32 = 50;

#[derive(Clone, Copy)]
pub(super) struct Pen {
    pub colour: Rgb,
    pub width: u32,
    /// The length of a dash; `None` for a solid line.
    pub dash: Option<u32>,
}

enum Shape {
    Box([Pixel; 2]),
    Path(Vec<Pixel>, Pen),
    /// With its radius.
    Dot(Pixel, i32),
    Letter {
        letter: char,
        at: Pixel,
        size: u32,
    },
    Text(String, Pixel, HPos),
    UprightText(&'static str, Pixel),
}

/// Later shapes are drawn over earlier ones.
pub struct Drawing {
    pixels: (u32, u32),
    shapes: Vec<(Shape, Rgb)>,
}

impl Drawing {
    pub fn new(width: i32, height: i32) -> Self {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            let plain = register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
            let mono = register_font(MONO_FONT, FontStyle::Normal, dejavu::sans_mono::regular());
            assert!(plain.is_ok() && mono.is_ok(), "the embedded font is valid");
        });
        Self { pixels: (width as u32, height as u32), shapes: Vec::new() }
    }

    pub fn fill(&mut self, corner: Pixel, opposite: Pixel, colour: Rgb) {
        self.shapes.push((Shape::Box([corner, opposite]), colour));
    }

    pub fn line(&mut self, from: Pixel, to: Pixel, width: u32, colour: Rgb) {
        self.path(&[from, to], Pen { colour, width, dash: None });
    }

    pub fn dot(&mut self, centre: Pixel, radius: i32, colour: Rgb) {
        self.shapes.push((Shape::Dot(centre, radius), colour));
    }

    /// In a font of fixed width; `at` is the middle of its left edge.
    pub fn letter(&mut self, letter: char, at: Pixel, size: u32, colour: Rgb) {
        self.shapes.push((Shape::Letter { letter, at, size }, colour));
    }

    pub(super) fn path(&mut self, pixels: &[Pixel], pen: Pen) {
        self.shapes.push((Shape::Path(pixels.to_vec(), pen), pen.colour));
    }

    /// Centred vertically on `at`.
    pub(super) fn text(&mut self, text: &str, at: Pixel, align: HPos) {
        self.shapes.push((Shape::Text(text.to_owned(), at, align), INK));
    }

    /// Reads upwards, centred on `at`.
    pub(super) fn upright_text(&mut self, text: &'static str, at: Pixel) {
        self.shapes.push((Shape::UprightText(text, at), INK));
    }

    pub(super) fn text_width(&self, text: &str) -> i32 {
        (FONT, FONT_SIZE).into_font().box_size(text).map_or(0, |(width, _)| width as i32)
    }

    pub fn write(&self, picture: &PictureFile) -> Result<(), OutputError> {
        picture.output.write_with(|file| {
            if !picture.is_svg {
                return file.write_all(&self.png()?);
            }
            let svg = self.svg()?;
            let (root, body) = svg.split_once('\n').unwrap_or_default();
            write!(file, "{root}\n{}{body}", marks::SVG)
        })
    }

    pub(super) fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.render(SVGBackend::with_string(&mut svg, self.pixels), 0).map_err(io::Error::other)?;
        Ok(svg)
    }

    /// In memory, since the encoder would bury the system's reason for a failed write.
    fn png(&self) -> io::Result<Vec<u8>> {
        let (width, height) = self.pixels;
        let mut rgb = vec![0; 3 * width as usize * height as usize];
        let backend = BitMapBackend::with_buffer(&mut rgb, self.pixels);
        // This backend sets centred text too high.
        self.render(backend, FONT_SIZE as i32 / 5).map_err(io::Error::other)?;
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_adaptive_filter(png::AdaptiveFilterType::Adaptive);
        let [key, value] = marks::PNG.map(str::to_owned);
        encoder.add_text_chunk(key, value)?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&rgb)?;
        writer.finish()?;
        Ok(bytes)
    }

    fn render<B: DrawingBackend>(
        &self,
        backend: B,
        text_drop: i32,
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        let area = backend.into_drawing_area();
        area.fill(&WHITE)?;
        for (shape, [red, green, blue]) in &self.shapes {
            let colour = RGBColor(*red, *green, *blue);
            let style = |font: (&'static str, u32), align| {
                font.into_font().color(&colour).pos(Pos::new(align, VPos::Center))
            };
            match *shape {
                Shape::Box(corners) => area.draw(&Rectangle::new(corners, colour.filled())),
                Shape::Path(ref pixels, Pen { width, dash: None, .. }) => {
                    area.draw(&PathElement::new(pixels.clone(), colour.stroke_width(width)))
                }
                Shape::Path(ref pixels, Pen { width, dash: Some(dash), .. }) => {
                    let stroke = colour.stroke_width(width);
                    area.draw(&DashedPathElement::new(pixels.clone(), dash, dash / 2, stroke))
                }
                Shape::Dot(centre, radius) => {
                    area.draw(&Circle::new(centre, radius, colour.filled()))
                }
                Shape::Letter { letter, at: (x, y), size } => {
                    let at = (x, y + text_drop * size as i32 / FONT_SIZE as i32);
                    area.draw_text(&letter.to_string(), &style((MONO_FONT, size), HPos::Left), at)
                }
                Shape::Text(ref text, (x, y), align) => {
                    area.draw_text(text, &style((FONT, FONT_SIZE), align), (x, y + text_drop))
                }
                Shape::UprightText(text, (x, y)) => {
                    let style = style((FONT, FONT_SIZE), HPos::Center).transform(Rotate270);
                    area.draw_text(text, &style, (x + text_drop, y))
                }
            }?;
        }
        area.present()
    }
}
