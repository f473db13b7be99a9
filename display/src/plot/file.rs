//! Writes a picture to a file.

use std::fs;
use std::path::{Path, PathBuf};

use plotters::prelude::{BitMapBackend, DrawingBackend, SVGBackend};

use super::canvas::{Canvas, Drawn};
use super::{Figure, draw};

#[derive(Debug, thiserror::Error)]
pub enum PlotError {
    #[error(
        "{path}: cannot tell which kind of picture to write\nfix: end the name in .svg or .png"
    )]
    UnknownFormat { path: PathBuf },
    #[error(
        "{path}: cannot write the plot: {cause}\n\
         fix: check that the folder exists, that you may write there, and the free space"
    )]
    Write { path: PathBuf, cause: String },
}

/// For refusing a name before long work.
pub fn check_name(path: &Path) -> Result<(), PlotError> {
    if !has_extension(path, "svg") && !has_extension(path, "png") {
        return Err(PlotError::UnknownFormat { path: path.to_owned() });
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    fs::metadata(folder.unwrap_or(Path::new("."))).map(drop).map_err(|cause| failed(path, cause))
}

pub(super) trait Drawable {
    fn pixels(&self) -> (u32, u32);
    fn draw<B: DrawingBackend>(&self, canvas: Canvas<B>) -> Drawn<B>;

    fn svg(&self) -> Result<String, String> {
        let mut svg = String::new();
        self.draw(Canvas::new(SVGBackend::with_string(&mut svg, self.pixels())))
            .map_err(|cause| cause.to_string())?;
        Ok(svg)
    }

    fn write_to(&self, path: &Path) -> Result<(), PlotError> {
        check_name(path)?;
        if has_extension(path, "svg") {
            let svg = self.svg().map_err(|cause| failed(path, cause))?;
            return fs::write(path, svg).map_err(|cause| failed(path, cause));
        }
        // The backend would bury the system's reason in layers of its own.
        fs::File::create(path).map_err(|cause| failed(path, cause))?;
        let canvas = Canvas::new(BitMapBackend::new(path, self.pixels())).with_lowered_text();
        self.draw(canvas).map_err(|cause| failed(path, cause))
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

    /// As SVG or PNG, by the extension of `path`.
    pub fn write(&self, path: &Path) -> Result<(), PlotError> {
        self.write_to(path)
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn failed(path: &Path, cause: impl ToString) -> PlotError {
    PlotError::Write { path: path.to_owned(), cause: cause.to_string() }
}
