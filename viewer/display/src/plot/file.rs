//! Writes a picture to a file, with the mark by which it is known as ours.

use std::io::{self, Write};
use std::path::Path;

use plotters::prelude::{BitMapBackend, DrawingBackend, SVGBackend};
use rankscope_outputs::{Kind, Output, OutputError, Rule, marks};

use super::canvas::{Canvas, Drawn};
use super::{Figure, draw};

/// Where a picture may go: as SVG or PNG, by the extension of its name.
pub struct PictureFile {
    output: Output,
    is_svg: bool,
}

impl PictureFile {
    pub fn claim(path: &Path, rule: &mut Rule) -> Result<Self, OutputError> {
        let ends_in = |wanted| path.extension().is_some_and(|end| end.eq_ignore_ascii_case(wanted));
        if !ends_in("svg") && !ends_in("png") {
            let cause = "cannot tell which kind of picture to write";
            return Err(OutputError::refused(path, cause, "end the name in .svg or .png"));
        }
        Ok(Self { output: rule.file(path, Kind::Picture)?, is_svg: ends_in("svg") })
    }

    /// For an option that may be left out.
    pub fn claim_if_named(
        path: Option<&Path>,
        rule: &mut Rule,
    ) -> Result<Option<Self>, OutputError> {
        path.map(|path| Self::claim(path, rule)).transpose()
    }
}

pub(super) trait Drawable {
    fn pixels(&self) -> (u32, u32);
    fn draw<B: DrawingBackend>(&self, canvas: Canvas<B>) -> Drawn<B>;

    fn svg(&self) -> io::Result<String> {
        let mut svg = String::new();
        self.draw(Canvas::new(SVGBackend::with_string(&mut svg, self.pixels())))
            .map_err(io::Error::other)?;
        Ok(svg)
    }

    fn write_png(&self, file: &mut dyn Write) -> io::Result<()> {
        let (width, height) = self.pixels();
        let mut rgb = vec![0; 3 * width as usize * height as usize];
        let backend = BitMapBackend::with_buffer(&mut rgb, (width, height));
        self.draw(Canvas::new(backend).with_lowered_text()).map_err(io::Error::other)?;
        // In memory, since the encoder would bury the system's reason for a failed write.
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.set_adaptive_filter(png::AdaptiveFilterType::Adaptive);
        let [key, value] = marks::PNG.map(str::to_owned);
        encoder.add_text_chunk(key, value)?;
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&rgb)?;
        writer.finish()?;
        file.write_all(&bytes)
    }

    fn write_to(&self, picture: &PictureFile) -> Result<(), OutputError> {
        picture.output.write_with(|file| {
            if !picture.is_svg {
                return self.write_png(file);
            }
            let svg = self.svg()?;
            let (root, body) = svg.split_once('\n').unwrap_or_default();
            write!(file, "{root}\n{}{body}", marks::SVG)
        })
    }
}

impl Drawable for Figure {
    fn pixels(&self) -> (u32, u32) {
        draw::pixels(self)
    }

    fn draw<B: DrawingBackend>(&self, canvas: Canvas<B>) -> Drawn<B> {
        draw::draw(canvas, self)
    }
}

impl Figure {
    /// For a page.
    pub fn to_svg(&self) -> String {
        self.svg().unwrap_or_default()
    }

    pub fn write(&self, file: &PictureFile) -> Result<(), OutputError> {
        self.write_to(file)
    }
}
