//! The report: one HTML page that needs nothing else.

mod flame;
mod html;
mod matrix;
mod run;
mod scaling;
mod timeline;

use askama::Template;
use rankscope_waits::scaling::{ScalingRow, Work};

pub use self::run::{RunPart, RunResults};
use self::scaling::ScalingPart;
use crate::fit::Block;

/// So many runs have a part of their own, beside their row in the scaling table.
pub const MOST_PARTS: usize = 8;
const MOST_BYTES: usize = 4_900_000;
/// Of all timelines together. Each takes two bytes at worst.
const CELLS: usize = 1_200_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: String,
    scaling: Option<ScalingPart>,
    runs: &'a [RunPart],
    all_runs: usize,
}

/// For the timeline of each of so many parts.
pub fn cells_per_part(parts: usize) -> usize {
    CELLS / parts.max(1)
}

pub fn page(runs: &[RunPart], rows: &[ScalingRow], work: Work) -> String {
    let title = match runs {
        [only] if rows.len() == 1 => only.name.clone(),
        _ => format!("Scaling over {} runs", rows.len()),
    };
    let scaling = (rows.len() > 1).then(|| ScalingPart::new(rows, work));
    let mut page = Page { title, scaling, runs, all_runs: rows.len() };
    loop {
        let html = page.to_string();
        if html.len() <= MOST_BYTES || page.runs.len() <= 1 {
            return html;
        }
        page.runs = &page.runs[1..];
    }
}
