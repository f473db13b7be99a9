//! The report: one HTML page that needs nothing else.

mod matrix;
mod run;
mod scaling;
mod table;
mod timeline;

use askama::Template;
use rankscope_text::format::printable;
use rankscope_waits::scaling::{ScalingRow, Work};

use self::run::ModelBlock;
pub use self::run::{RunPart, RunResults};
use self::scaling::ScalingPart;

/// So many runs have a part of their own, beside their row in the scaling table.
pub const MOST_PARTS: usize = 8;
const MOST_BYTES: usize = 4_900_000;
/// Of all timelines together. Each takes two bytes at worst.
const CELLS: usize = 1_200_000;

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    title: String,
    scaling: Option<&'a ScalingPart>,
    runs: &'a [RunPart],
    omitted: usize,
}

/// For the timeline of each of so many parts.
pub fn cells_per_part(parts: usize) -> usize {
    CELLS / parts.max(1)
}

pub fn page(mut runs: &[RunPart], scaling: &[ScalingRow], work: Work) -> String {
    let (total, part) =
        (scaling.len(), (scaling.len() > 1).then(|| ScalingPart::new(scaling, work)));
    let title = match runs {
        [only] if total == 1 => only.name.clone(),
        _ => format!("Scaling over {total} runs"),
    };
    loop {
        let page = Page {
            title: title.clone(),
            scaling: part.as_ref(),
            runs,
            omitted: total - runs.len(),
        };
        let html = page.to_string();
        if html.len() <= MOST_BYTES || runs.len() <= 1 {
            return html;
        }
        runs = &runs[1..];
    }
}

/// Text from a trace, of bounded length. The template escapes it.
fn limited(text: &str, chars: usize) -> String {
    let text = printable(text);
    text.char_indices().nth(chars).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
