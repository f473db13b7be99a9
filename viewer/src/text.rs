//! The parts that the text reports are made of.

use rankscope_analysis::selection::Selected;
use rankscope_display::format::{printable, seconds};
use rankscope_display::table::{self, Column};

use crate::words;

pub const WIDTH: usize = 80;
/// Of a table that is cut.
pub const ROWS: usize = 8;

/// With an empty line between those that have any lines.
pub fn paragraphs(parts: impl IntoIterator<Item = Vec<String>>) -> String {
    let texts =
        parts.into_iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n");
    texts.collect::<Vec<_>>().join("\n")
}

/// `text` in a column to the right of `label`.
pub fn hanging(label: &str, text: &str, width: usize) -> Vec<String> {
    let indent = label.chars().count();
    let lines = table::wrapped(&printable(text), width.saturating_sub(indent).max(1));
    let line = |(number, line)| format!("{:indent$}{line}", if number == 0 { label } else { "" });
    lines.into_iter().enumerate().map(line).collect()
}

pub fn selection(selected: &Selected) -> String {
    let mut text = format!("{} to {}", seconds(selected.start_s), seconds(selected.end_s));
    text.extend(selected.ranks.as_ref().map(|ranks| format!(", ranks {ranks}")));
    text.extend(selected.region.as_ref().map(|name| format!(", region {name}")));
    text
}

pub fn more(hidden: usize, noun: &str) -> String {
    format!("… --all shows {}", words::counted(hidden as u64, &format!("more {noun}")))
}

/// A table of the items; unless `all`, of the first few.
pub fn section<T>(
    columns: &[Column],
    items: &[T],
    all: bool,
    noun: &str,
    cells: impl Fn(&T) -> Vec<String>,
) -> Vec<String> {
    if items.is_empty() {
        return Vec::new();
    }
    // The line that announces one more row might as well be that row.
    let shown = if all || items.len() <= ROWS + 1 { items.len() } else { ROWS };
    let rows: Vec<_> = items[..shown].iter().map(cells).collect();
    let mut lines = table::lines(columns, &rows, WIDTH);
    if shown < items.len() {
        lines.push(more(items.len() - shown, noun));
    }
    lines
}
