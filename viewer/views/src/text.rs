//! The parts that the text reports are made of.

use rankscope_display::table::{self, Column, Sheet};
use rankscope_query::selection::Selected;
use rankscope_text::format::{printable, seconds};

use crate::words;

pub const WIDTH: usize = 80;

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

/// How much of a long table is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// In a report.
    Page,
    All,
}

impl Detail {
    pub fn of(all: bool) -> Self {
        if all { Self::All } else { Self::Brief }
    }

    pub fn rows(self) -> usize {
        match self {
            Self::Brief => 8,
            Self::Page => 12,
            Self::All => usize::MAX - 1,
        }
    }

    pub fn more(self, hidden: usize, noun: &str) -> String {
        let lead = if self == Self::Page { "… and" } else { "… --all shows" };
        format!("{lead} {}", words::counted(hidden as u64, &format!("more {noun}")))
    }
}

/// A table, with remarks below it.
#[derive(Default)]
pub struct Section {
    pub sheet: Sheet,
    pub remarks: Vec<String>,
}

impl Section {
    pub fn lines(&self) -> Vec<String> {
        [self.sheet.lines(WIDTH), self.remarks.clone()].concat()
    }
}

/// A table of the first items.
pub fn section<T>(
    columns: &[Column],
    items: &[T],
    detail: Detail,
    noun: &str,
    cells: impl Fn(&T) -> Vec<String>,
) -> Section {
    // The line that announces one more row might as well be that row.
    let shown = if items.len() <= detail.rows() + 1 { items.len() } else { detail.rows() };
    Section {
        sheet: Sheet {
            columns: columns.to_vec(),
            rows: items[..shown].iter().map(cells).collect(),
        },
        remarks: Vec::from_iter(
            (shown < items.len()).then(|| detail.more(items.len() - shown, noun)),
        ),
    }
}
