//! Plain-text tables that fit a width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use rankscope_text::format;

const GAP: &str = "  ";

#[derive(Clone, Copy)]
pub enum Column {
    /// Aligned left, and shortened when space runs out.
    Text(&'static str),
    /// Aligned right, and never shortened.
    Number(&'static str),
}

impl Column {
    pub fn name(self) -> &'static str {
        let (Self::Text(name) | Self::Number(name)) = self;
        name
    }
}

#[derive(Clone, Default)]
pub struct Sheet {
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<String>>,
}

impl Sheet {
    pub fn without_empty_columns(&self) -> Self {
        let shown = || {
            (0..self.columns.len()).filter(|&at| self.rows.iter().any(|row| !row[at].is_empty()))
        };
        let shown = Vec::from_iter(shown());
        Self {
            columns: shown.iter().map(|&at| self.columns[at]).collect(),
            rows: self
                .rows
                .iter()
                .map(|row| shown.iter().map(|&at| row[at].clone()).collect())
                .collect(),
        }
    }

    /// None without rows.
    pub fn lines(&self, width: usize) -> Vec<String> {
        if self.rows.is_empty() { Vec::new() } else { lines(&self.columns, &self.rows, width) }
    }
}

/// The heading's line, then a line for each row. Columns with nothing in them are left out.
pub fn lines(columns: &[Column], rows: &[Vec<String>], width: usize) -> Vec<String> {
    let headings = columns.iter().map(|column| column.name().into());
    let mut cells: Vec<Vec<String>> = vec![headings.collect()];
    cells.extend(rows.iter().map(|row| row.iter().map(|cell| format::printable(cell)).collect()));

    let shown: Vec<_> =
        (0..columns.len()).filter(|&at| rows.iter().any(|row| !row[at].is_empty())).collect();
    let mut widths = vec![0; columns.len()];
    for &at in &shown {
        widths[at] = cells.iter().map(|row| row[at].width()).fold(0, usize::max).min(width);
    }
    let needed = widths.iter().sum::<usize>() + GAP.len() * shown.len().saturating_sub(1);
    for _ in width..needed {
        let texts = shown.iter().filter(|&&at| matches!(columns[at], Column::Text(_)));
        if let Some(&widest) = texts.max_by_key(|&&at| widths[at]) {
            widths[widest] = widths[widest].saturating_sub(1);
        }
    }

    let line = |row: &Vec<String>| {
        let aligned = shown.iter().map(|&at| {
            let text = shortened(&row[at], widths[at]);
            let padding = " ".repeat(widths[at].saturating_sub(text.width()));
            match columns[at] {
                Column::Text(_) => text + &padding,
                Column::Number(_) => padding + &text,
            }
        });
        aligned.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
    };
    cells.iter().map(line).collect()
}

/// Cuts the middle, since a name's end is often a line number or what sets it apart.
pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let head = fitting(text.chars(), room / 2);
    let tail = fitting(text.chars().rev(), room - room / 2);
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

/// Cuts the end, for sentences.
pub fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    fitting(text.chars(), width.saturating_sub(1)).into_iter().chain(['…']).collect()
}

fn fitting(chars: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= width
    };
    chars.take_while(fits).collect()
}

/// Breaks between words, and inside one that is longer than a line, such as a path.
pub fn wrapped(text: &str, width: usize) -> Vec<String> {
    let (mut lines, mut line) = (Vec::new(), String::new());
    for word in text.split_inclusive(' ') {
        if !line.is_empty() && line.width() + word.trim_end().width() > width {
            lines.push(std::mem::take(&mut line).trim_end().to_owned());
        }
        for c in word.chars() {
            if c != ' ' && line.width() + c.width().unwrap_or(0) > width {
                lines.push(std::mem::take(&mut line).trim_end().to_owned());
            }
            line.push(c);
        }
    }
    lines.push(line);
    lines
}
