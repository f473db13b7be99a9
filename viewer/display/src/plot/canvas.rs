//! The few shapes that the figure is made of, in pixels, on any backend.

use std::sync::Once;

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontTransform, register_font};

/// An SVG file only names its font, so the name carries a fallback.
const FONT: &str = "DejaVu Sans, sans-serif";
const MONO_FONT: &str = "DejaVu Sans Mono, monospace";
const FONT_SIZE: u32 = 50;
pub const INK: RGBColor = RGBColor(0x20, 0x20, 0x20);

pub type Pixel = (i32, i32);
pub type Drawn<B> = Result<(), DrawingAreaErrorKind<<B as DrawingBackend>::ErrorType>>;

#[derive(Clone, Copy)]
pub struct Pen {
    pub colour: RGBColor,
    pub width: u32,
    /// The length of a dash; `None` for a solid line.
    pub dash: Option<u32>,
}

pub struct Canvas<B: DrawingBackend> {
    area: DrawingArea<B, Shift>,
    text_drop: i32,
}

impl<B: DrawingBackend> Canvas<B> {
    pub fn new(backend: B) -> Self {
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| {
            let accepted = register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).is_ok()
                && register_font(MONO_FONT, FontStyle::Normal, dejavu::sans_mono::regular())
                    .is_ok();
            assert!(accepted, "the embedded font is valid");
        });
        Self { area: backend.into_drawing_area(), text_drop: 0 }
    }

    /// For the bitmap backend, which sets centred text too high.
    pub fn with_lowered_text(self) -> Self {
        Self { text_drop: FONT_SIZE as i32 / 5, ..self }
    }

    pub fn clear(&self) -> Drawn<B> {
        self.area.fill(&WHITE)
    }

    pub fn line(&self, pixels: Vec<Pixel>, pen: Pen) -> Drawn<B> {
        let style = pen.colour.stroke_width(pen.width);
        match pen.dash {
            Some(dash) => self.area.draw(&DashedPathElement::new(pixels, dash, dash / 2, style)),
            None => self.area.draw(&PathElement::new(pixels, style)),
        }
    }

    pub fn fill(&self, corners: [Pixel; 2], colour: RGBColor) -> Drawn<B> {
        self.area.draw(&Rectangle::new(corners, colour.filled()))
    }

    /// In a font of fixed width, to the right of `at`.
    pub fn letter(&self, letter: char, at: Pixel, size: u32, colour: RGBColor) -> Drawn<B> {
        let style =
            (MONO_FONT, size).into_font().color(&colour).pos(Pos::new(HPos::Left, VPos::Center));
        let drop = self.text_drop * size as i32 / FONT_SIZE as i32;
        self.area.draw_text(letter.encode_utf8(&mut [0; 4]), &style, (at.0, at.1 + drop))
    }

    pub fn dot(&self, centre: Pixel, radius: i32, colour: RGBColor) -> Drawn<B> {
        self.area.draw(&Circle::new(centre, radius, colour.filled()))
    }

    /// Centred vertically on `at`.
    pub fn text(&self, text: &str, at: Pixel, align: HPos) -> Drawn<B> {
        self.area.draw_text(text, &text_style(align), (at.0, at.1 + self.text_drop))
    }

    /// Reads upwards, centred on `at`.
    pub fn upright_text(&self, text: &str, at: Pixel) -> Drawn<B> {
        let style = text_style(HPos::Center).transform(FontTransform::Rotate270);
        self.area.draw_text(text, &style, (at.0 + self.text_drop, at.1))
    }

    pub fn text_width(&self, text: &str) -> i32 {
        self.area.estimate_text_size(text, &text_style(HPos::Left)).map_or(0, |size| size.0 as i32)
    }

    pub fn finish(self) -> Drawn<B> {
        self.area.present()
    }
}

fn text_style(align: HPos) -> TextStyle<'static> {
    (FONT, FONT_SIZE).into_font().color(&INK).pos(Pos::new(align, VPos::Center))
}
