//! The parts that the text reports are made of.

use itertools::Itertools;
use rankscope_display::table::{self, Listing};
use rankscope_text::format::printable;

use crate::words::counted;

pub const WIDTH: usize = 80;

/// With an empty line between those that have any lines.
pub fn paragraphs(parts: impl IntoIterator<Item = Vec<String>>) -> String {
    let filled = parts.into_iter().filter(|lines| !lines.is_empty());
    filled.map(|lines| lines.join("\n") + "\n").join("\n")
}

/// `text` in a column to the right of `label`.
pub fn hanging(label: &str, text: &str, width: usize) -> Vec<String> {
    let indent = label.chars().count();
    let lines = table::wrapped(&printable(text), width.saturating_sub(indent).max(1));
    let line = |(number, line)| format!("{:indent$}{line}", if number == 0 { label } else { "" });
    lines.into_iter().enumerate().map(line).collect()
}

/// Each item hangs from a `bullet` of its own.
pub fn list(bullet: &str, items: &[String], width: usize) -> Vec<String> {
    items.iter().flat_map(|item| hanging(bullet, item, width)).collect()
}

pub fn notes(notes: &[String], width: usize) -> Vec<String> {
    list("Note: ", notes, width)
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

    /// `None` if nothing is hidden.
    pub fn more(self, hidden: usize, noun: &str) -> Option<String> {
        let lead = if self == Self::Page { "… and" } else { "… --all shows" };
        (hidden > 0).then(|| format!("{lead} {}", counted(hidden as u64, &format!("more {noun}"))))
    }

    /// A table of the first items, with a remark on the others.
    pub fn listing<T: Copy>(self, items: impl IntoIterator<Item = T>, noun: &str) -> Listing<T> {
        self.first(self.rows(), items, noun)
    }

    /// The same for a table that matters less, which the brief summary cuts sooner.
    pub fn short_listing<T: Copy>(
        self,
        items: impl IntoIterator<Item = T>,
        noun: &str,
    ) -> Listing<T> {
        self.first(if self == Self::Brief { self.rows() / 2 } else { self.rows() }, items, noun)
    }

    fn first<T: Copy>(
        self,
        rows: usize,
        items: impl IntoIterator<Item = T>,
        noun: &str,
    ) -> Listing<T> {
        let mut items = Vec::from_iter(items);
        // The line that announces one more row might as well be that row.
        let hidden = if items.len() <= rows + 1 { 0 } else { items.len() - rows };
        items.truncate(items.len() - hidden);
        Listing::of(items).remarks(self.more(hidden, noun))
    }
}
