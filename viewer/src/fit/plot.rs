//! Writes the figure to a file.

use std::fs;
use std::path::{Path, PathBuf};

use plotters::prelude::{BitMapBackend, SVGBackend};
use rankscope_models::Fit;

use super::canvas::Canvas;
use super::figure;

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

/// Draws the measured times and the models, as SVG or PNG by the extension of `path`.
pub fn plot(fit: &Fit, path: &Path) -> Result<(), PlotError> {
    let failed = |cause: String| PlotError::Write { path: path.to_owned(), cause };
    let extension = path.extension().unwrap_or_default();
    if extension.eq_ignore_ascii_case("svg") {
        let mut svg = String::new();
        let canvas = Canvas::new(SVGBackend::with_string(&mut svg, figure::PIXELS));
        figure::draw(canvas, fit).map_err(|cause| failed(cause.to_string()))?;
        fs::write(path, svg).map_err(|cause| failed(cause.to_string()))
    } else if extension.eq_ignore_ascii_case("png") {
        // The backend would bury the system's reason in layers of its own.
        fs::File::create(path).map_err(|cause| failed(cause.to_string()))?;
        let canvas = Canvas::new(BitMapBackend::new(path, figure::PIXELS)).with_lowered_text();
        figure::draw(canvas, fit).map_err(|cause| failed(cause.to_string()))
    } else {
        Err(PlotError::UnknownFormat { path: path.to_owned() })
    }
}
